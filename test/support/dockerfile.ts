import { cpSync, mkdirSync, readFileSync } from "node:fs";
import { basename, delimiter, dirname, join } from "node:path";
import { cachedProgram } from "../../cli/local/programs.js";
import { output } from "../../cli/local/run.js";
import { childEnv } from "../../cli/local/self.js";

/** The environment without what npm passes on to scripts, the checkout's path among it. */
export const outsideNpm = Object.fromEntries(
  Object.entries(childEnv()).filter(([name]) => !/^npm_(?!config_registry)/.test(name)),
);
outsideNpm.PATH = outsideNpm
  .PATH!.split(delimiter)
  .filter((dir) => !dir.includes("node_modules"))
  .join(delimiter);

/** In place of the one in the Dockerfile's base image. */
export const nodeOfImage = () =>
  cachedProgram("node", { from: "conda-forge", package: "nodejs", series: "24" });

/**
 * Runs the Dockerfile's steps, each stage in a folder under `dir`. Gives the last stage's files and settings. Debian's
 * packages count as part of the base image, and are only listed: installing them would change this machine.
 */
export async function followDockerfile(context: string, dir: string) {
  const env = { ...outsideNpm, PATH: [dirname(await nodeOfImage()), outsideNpm.PATH].join(delimiter) };
  const config = {
    WorkingDir: "/",
    User: "",
    Env: [] as string[],
    Entrypoint: [] as string[],
    Cmd: [] as string[],
  };
  const packages: string[] = [];
  let root = dir;
  for (const line of readFileSync(join(context, "deploy", "Dockerfile"), "utf8").split("\n")) {
    const [instruction, ...words] = line.split(" ");
    const [text, cwd] = [words.join(" "), join(root, config.WorkingDir)];
    if (instruction === "FROM") root = join(dir, words[2] ?? "image");
    else if (instruction === "WORKDIR") {
      config.WorkingDir = text;
      mkdirSync(join(root, text), { recursive: true });
    } else if (instruction === "COPY") {
      const from = text.startsWith("--from=") ? join(dir, words.shift()!.slice("--from=".length)) : context;
      const to = words.pop()!;
      for (const path of words)
        cpSync(
          join(from, path),
          join(to.startsWith("/") ? root : cwd, to, to.endsWith("/") ? basename(path) : ""),
          {
            recursive: true,
            verbatimSymlinks: true,
          },
        );
    } else if (line.startsWith("RUN apt-get "))
      packages.push(...(/ install (?:--\S+ )*([^&]+) &&/.exec(text)?.[1]?.split(" ") ?? []));
    else if (instruction === "RUN") await output("sh", ["-c", text], { cwd, env });
    else if (instruction === "ENV") config.Env.push(text);
    else if (instruction === "USER") config.User = text;
    else if (instruction === "ENTRYPOINT") config.Entrypoint = JSON.parse(text);
    else if (instruction === "CMD") config.Cmd = JSON.parse(text);
    else if (instruction && instruction !== "#")
      throw new Error(`cannot follow the Dockerfile's ${instruction}`);
  }
  return { root, config, packages };
}
