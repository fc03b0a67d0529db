import { matchesGlob } from "../../../shared/base/glob.js";

/** A repository with the registry that a container runtime assumes. */
function fullName(name: string): string {
  const inDockerHub = name.replace(/^(index\.)?docker\.io\//, "");
  if (inDockerHub === name && /^([^/]*[.:][^/]*|localhost)\//.test(name)) return name;
  return `docker.io/${inDockerHub.includes("/") ? "" : "library/"}${inDockerHub}`;
}

/** The ways to write an image: from any part of its name on, and with or without its tag and its digest. */
function spellingsOf(image: string): string[] {
  const [, name = image, written = "", digest = ""] = /^(.*?)(:[^:/@]+)?(@.*)?$/.exec(image) ?? [];
  const tag = written || (digest ? "" : ":latest");
  const full = fullName(name);
  const names = [name, full.replace("docker.io/library/", "docker.io/")];
  for (const parts = full.split("/"); parts.length > 0; parts.shift()) names.push(parts.join("/"));
  return names.flatMap((each) => ["", tag, digest, tag + digest].map((ending) => each + ending));
}

/** Whether a pattern such as `nginx:1.25*` names the image, as it does `mirror.example.com/nginx:1.25.3@sha256:…`. */
export function matchesImage(pattern: string, image: string): boolean {
  return spellingsOf(image).some((spelling) => matchesGlob(pattern, spelling));
}
