import { mkdir, readdir, rename } from "node:fs/promises";
import { join } from "node:path";
import type { Source } from "./catalog.js";
import { executablesIn } from "./executables.js";
import { output, run } from "./run.js";

/** Fills the folder `prefix`, which does not exist yet, and may use the empty folder `scratch`. */
type Install = (prefix: string, scratch: string, signal?: AbortSignal) => Promise<void>;

function fromConda(tool: string, source: Source): Install {
  const spec = source.series ? `${source.package}=${source.series}` : source.package;
  return async (prefix, _scratch, signal) => {
    const channel = ["--override-channels", "--channel", "conda-forge"];
    await output(tool, ["create", "--yes", "--quiet", "--prefix", prefix, ...channel, spec], { signal });
  };
}

/** Unpacks the package instead of installing it, which needs no root and starts no service. */
function fromDebian(aptGet: string, source: Source): Install {
  return async (prefix, scratch, signal) => {
    const options = { cwd: scratch, signal };
    if ((await run(aptGet, ["download", source.package], options)).code !== 0) {
      // The machine's package lists are missing or stale, and only root may refresh those.
      await mkdir(join(scratch, "lists", "partial"), { recursive: true });
      const own = ["-o", `Dir::State::Lists=${join(scratch, "lists")}`, "-o", `Dir::Cache=${scratch}`];
      await output(aptGet, [...own, "update"], options);
      await output(aptGet, [...own, "download", source.package], options);
    }
    const archives = (await readdir(scratch)).filter((name) => name.endsWith(".deb"));
    await output("dpkg", ["--extract", ...archives, "root"], options);
    await mkdir(prefix);
    const usr = join(scratch, "root", "usr");
    await rename(join(usr, (await readdir(usr)).includes("sbin") ? "sbin" : "bin"), join(prefix, "bin"));
  };
}

/** How this machine can install from the source, if it can. */
export function installerFor(source: Source, path: string | undefined): Install | undefined {
  const debian = source.from === "Debian";
  const tools = debian ? ["apt-get"] : ["micromamba", "mamba", "conda"];
  const [tool] = tools.flatMap((name) => executablesIn(path, name));
  if (!tool) return undefined;
  return debian ? fromDebian(tool, source) : fromConda(tool, source);
}

export function installAdvice(source: Source): string {
  return source.from === "Debian"
    ? `install the package ${source.package} (such as with "brew install ${source.package}")`
    : `install micromamba, mamba or conda, with which Spokework fetches ${source.package} from conda-forge`;
}
