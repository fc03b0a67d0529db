import { create } from "@bufbuild/protobuf";
import { type LabelSelector, SourceSchema, type WorkSpec } from "../../proto/gen/spokework/v1/spec_pb.js";
import { badInput } from "../../shared/base/errors.js";
import { quote } from "../../shared/base/suggest.js";
import { withoutCredentials } from "../../shared/work/source-uri.js";
import type { PlacedFrom } from "./from.js";

const switches = ["createNamespace", "adopt", "failOnSharedResource", "recreateOnImmutable"] as const;

/** Values from command-line flags. A flag may fill in what a document leaves out, but never contradict it. */
export interface DocumentFlags {
  name?: string;
  cluster?: string;
  /** Makes a WorkSet of the plain manifests and `from`, in place of a work. */
  selector?: LabelSelector;
  /** What `--helm` and `-k` name. It joins the plain manifests. */
  from?: PlacedFrom;
  namespace?: string;
  labels?: Record<string, string>;
  spec?: Partial<Pick<WorkSpec, (typeof switches)[number]>>;
  source?: { uri?: string; revision?: string };
  /** From the git checkout of the files. Used only where neither the document nor `source` names one. */
  checkoutSource?: { uri?: string; revision?: string };
}

export function agreed(
  field: string,
  written: string | undefined,
  flag: string,
  given: string | undefined,
): string {
  if (written && given && written !== given) {
    throw badInput(`${field} is ${quote(written)}, but ${flag} says ${quote(given)}; drop one of them`);
  }
  return written || given || "";
}

export function labelsWithFlags(
  written: Record<string, string>,
  { labels = {} }: DocumentFlags,
): Record<string, string> {
  for (const [key, value] of Object.entries(written)) {
    if (Object.hasOwn(labels, key))
      agreed(`the label ${key}`, `${key}=${value}`, "--label", `${key}=${labels[key]}`);
  }
  return { ...written, ...labels };
}

/** `written` is the spec as its document has it, since a message cannot tell false from absent. */
export function specWithFlags(spec: WorkSpec, written: object, flags: DocumentFlags): WorkSpec {
  const result = { ...spec };
  result.defaultNamespace = agreed("defaultNamespace", spec.defaultNamespace, "--namespace", flags.namespace);
  for (const name of switches) {
    if (!flags.spec?.[name]) continue;
    const flag = `--${name.replace(/[A-Z]/g, (capital) => `-${capital.toLowerCase()}`)}`;
    if ((written as Record<string, unknown>)[name] === false)
      throw badInput(`${name} is false, but ${flag} is given; drop one of them`);
    result[name] = true;
  }
  const [writtenUri, givenUri] = [spec.source, flags.source].map((source) =>
    withoutCredentials(source?.uri ?? ""),
  );
  const uri = agreed("source.uri", writtenUri, "the command line", givenUri);
  const revision = agreed(
    "source.revision",
    spec.source?.revision,
    "the command line",
    flags.source?.revision,
  );
  const source = uri || revision ? { uri, revision } : flags.checkoutSource;
  result.source =
    source && create(SourceSchema, { uri: withoutCredentials(source.uri ?? ""), revision: source.revision });
  return result;
}
