import { UpdateStrategySchema } from "../../proto/gen/spokework/v1/spec_pb.js";
import { durationPattern } from "../base/duration.js";
import { quote, suggest } from "../base/suggest.js";
import { hookAnnotations, optionAnnotations as option } from "../work/annotations.js";
import { deletePolicies, phases } from "../work/hooks.js";
import { ruleOf } from "./proto-options.js";

export const annotationPrefix = "spokework.dev/";

export interface OptionValues {
  /** Every allowed value, or a pattern with the words for it. Neither means any text. */
  choices?: readonly string[];
  pattern?: RegExp;
  expected?: string;
}

const truth = { choices: ["true", "false"] };
const pointer = "\\s*/([^,~]|~[01])*";

function listOf(words: readonly string[]): OptionValues {
  const word = `\\s*(${words.join("|")})\\s*`;
  return { pattern: new RegExp(`^${word}(,${word})*$`), expected: `one or more of ${words.join(", ")}` };
}

type Annotation =
  (typeof option)[keyof typeof option] | (typeof hookAnnotations)[keyof typeof hookAnnotations];

export const optionValues: Record<Annotation, OptionValues> = {
  [option.wave]: { pattern: /^[-+]?\d{1,9}$/, expected: 'a whole number, such as "1" or "-2"' },
  [option.updateStrategy]: { choices: ruleOf(UpdateStrategySchema.field.type).in },
  // Any value but Reconciling pauses, so that a typo still stops the writes.
  [option.actuationMode]: {},
  [option.prune]: truth,
  [option.force]: truth,
  [option.adopt]: truth,
  [option.recreateOnImmutable]: truth,
  [option.overrideManagers]: {
    pattern: /^\s*[^,\s][^,]*(,\s*[^,\s][^,]*)*$/,
    expected: "field managers or globs, separated by commas",
  },
  [option.ignoreFields]: {
    pattern: new RegExp(`^${pointer}(,${pointer})*$`),
    expected: "JSON pointers such as /spec/replicas, separated by commas",
  },
  [hookAnnotations.hook]: listOf(phases),
  [hookAnnotations.deletePolicy]: listOf(deletePolicies),
  [hookAnnotations.deadline]: {
    pattern: durationPattern,
    expected: "a duration such as 90s or 30m, or 0 for none",
  },
};

function valueProblem(key: string, value: string): string | undefined {
  const values = (optionValues as Record<string, OptionValues>)[key];
  if (!values) {
    const names = Object.keys(optionValues).map((name) => name.slice(annotationPrefix.length));
    return `unknown annotation ${quote(key)}; ${suggest(key.slice(annotationPrefix.length), names)}`;
  }
  if (values.choices && !values.choices.includes(value)) {
    return `annotation ${key}: unknown value ${quote(value)}; ${suggest(value, values.choices)}`;
  }
  if (values.pattern && (value.length > 65_536 || !values.pattern.test(value))) {
    return `annotation ${key}: ${quote(value)} must be ${values.expected}`;
  }
  return undefined;
}

/** What is wrong with a manifest's annotations under spokework.dev/, once the agent's marks are gone. */
export function optionsProblem(annotations: Readonly<Record<string, string | null>>): string | undefined {
  for (const [key, value] of Object.entries(annotations)) {
    const problem = key.toLowerCase().startsWith(annotationPrefix) && valueProblem(key, value ?? "");
    if (problem) return problem;
  }
  const strategy = annotations[option.updateStrategy];
  if (strategy !== "ReadOnly" && strategy !== "CreateOnly") return undefined;
  const updating = [option.force, option.recreateOnImmutable, option.overrideManagers, option.ignoreFields];
  const idle = (strategy === "ReadOnly" ? [...updating, option.adopt] : updating).find(
    (key) => annotations[key] && annotations[key] !== "false",
  );
  return idle && `annotation ${idle} has no effect with ${strategy}, which never updates the object`;
}
