import { dirname, relative } from "node:path";
import { badInput } from "../../shared/base/errors.js";
import type { Json } from "../../shared/base/json.js";
import { type PlacedFrom, readFrom } from "../../source/document/from.js";
import { isPipe, readFileText, readText } from "../../source/manifest/files.js";
import { newBudget } from "../../source/manifest/input-limits.js";
import { isRemote } from "../../source/render/helm/helm-entry.js";
import { fixedPartOf, hasPlaceholder } from "../../source/render/placeholders.js";
import { SourceOpener } from "../../source/render/source-opener.js";
import { isWithin } from "../../source/render/workspace/root.js";
import { findProgram } from "../local/programs.js";
import { printNote } from "../output/print.js";
import type { ApplyFlags } from "./batch.js";

/** The chart and the overlay of the command line, where they are on this machine. */
function localSources({ helm, repo, kustomize }: ApplyFlags): string[] {
  return [kustomize ?? [], helm === undefined || isRemote({ chart: helm, repo }) ? [] : helm].flat();
}

/** The paths on the command line, up to their first placeholder. */
export function namedPaths(flags: ApplyFlags): string[] {
  const rendered = [...localSources(flags), ...(flags.values ?? [])];
  const fixed = rendered.map((path) => (hasPlaceholder(path) ? fixedPartOf(".", path) : path));
  return [...fixed, ...(flags.filename ?? [])];
}

export function openerFor(flags: ApplyFlags, signal?: AbortSignal): SourceOpener {
  const { root, restricted, allowRepository = [], kustomize, redacted } = flags;
  // An overlay's bases usually lie beside it, and the command line does not name them.
  const here = kustomize && process.cwd() !== "/" && isWithin(".", fixedPartOf(".", kustomize)) ? ["."] : [];
  const files = namedPaths(flags).filter((path) => !isPipe(path));
  // The paths in a document that is piped in are relative to the current folder.
  const piped = flags.filename?.some(isPipe) ? ["."] : [];
  return new SourceOpener({
    root,
    redacted,
    named: [...files, ...piped, ...here],
    restricted: restricted ? { repositories: allowRepository } : undefined,
    findProgram: (name) => findProgram(name, { progress: printNote, signal }),
    signal,
  });
}

/** What `--helm` and `-k` stand for, as a `from` list. */
export async function fromOfFlags(flags: ApplyFlags): Promise<PlacedFrom> {
  const {
    helm: chart,
    repo,
    chartVersion: version,
    releaseName,
    set,
    setString,
    kustomize,
    values = [],
  } = flags;
  const opener = openerFor(flags);
  // Paths are stored and digested, so they must not depend on where the command runs.
  const [first] = localSources(flags);
  const base = first === undefined ? opener.locate(".") : dirname(opener.locate(fixedPartOf(".", first)));
  const fromBase = (path: string): string => relative(base, opener.locate(path)) || ".";

  if ([...(flags.filename ?? []), ...values].filter((path) => path === "-").length > 1)
    throw badInput("stdin can be read only once");
  const givenFiles = new Map<string, Buffer>();
  const budget = newBudget();
  for (const path of values.filter((each) => !flags.restricted && !hasPlaceholder(each))) {
    const text =
      path === "-" ? await readText(process.stdin, "stdin", budget) : await readFileText(path, budget);
    givenFiles.set(path, Buffer.from(text));
  }

  const helm = chart !== undefined && {
    ...{ repo, version, releaseName, set, setString },
    chart: isRemote({ chart, repo }) ? chart : fromBase(chart),
    valuesFiles: values.map((path) => (givenFiles.has(path) ? path : fromBase(path))),
  };
  const { allowDecryptedOutsideSecrets } = flags;
  const entries = [kustomize === undefined ? [] : { kustomize: fromBase(kustomize) }, helm ? { helm } : []]
    .flat()
    .map((entry) => ({ ...entry, allowDecryptedOutsideSecrets }));
  return { entries: readFrom(entries as unknown as Json, "the command line's sources"), base, givenFiles };
}
