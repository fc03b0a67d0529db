import type { Category, StatusSummary, WorkEntry } from "../index/entries.js";
import { statusSummaryOf } from "../index/status-summary.js";
import { hasFailed, ownerOf, reportStateOf, teamOf } from "../index/work-state.js";
import { type FacetValues, labelValues, noValues } from "./facets.js";
import { type Failure, troubleOf } from "./failure.js";

/** All that a watch counts of one work. Works that are alike share one object. */
export interface Traits {
  category: Category;
  workSet: string;
  failure: Failure | undefined;
  facets: FacetValues;
}

/** All that the traits are made from. Each part is compared by identity, since the index interns them. */
interface Inputs {
  summary: StatusSummary;
  labels: Readonly<Record<string, string>> | undefined;
  team: string;
  workSet: string;
  images: readonly string[];
  problem: object | undefined;
  errorTypes: readonly string[] | undefined;
  reportState: string;
  final: boolean;
}

/** Namesakes on different clusters are mostly alike, so a few variants of each name are enough. */
const variantsKept = 8;

function alike(a: Inputs, b: Inputs): boolean {
  return (
    a.summary === b.summary &&
    a.labels === b.labels &&
    a.team === b.team &&
    a.workSet === b.workSet &&
    a.images === b.images &&
    a.problem === b.problem &&
    a.errorTypes === b.errorTypes &&
    a.reportState === b.reportState &&
    a.final === b.final
  );
}

const conditionLists = new WeakMap<StatusSummary, readonly string[]>();

function conditionValues(summary: StatusSummary): readonly string[] {
  const values =
    conditionLists.get(summary) ?? summary.conditions.map(({ type, status }) => `${type}=${status}`);
  conditionLists.set(summary, values);
  return values;
}

function traitsFrom(work: WorkEntry, inputs: Inputs, epoch: bigint): Traits {
  const { summary, labels = {}, team, workSet, images } = inputs;
  const { category } = summary;
  const { failure, errors } = troubleOf(work, category, epoch);
  const facets = {
    state: [category],
    condition: conditionValues(summary),
    error: errors,
    label: labelValues(labels),
    team: team ? [team] : noValues,
    image: images,
  };
  return { category, workSet, failure, facets };
}

/** Make one reader for each scan. It gives undefined for a work that the API does not list. */
export function traitsReader(
  epoch: bigint,
  imagesOf: (work: WorkEntry) => readonly string[],
): (work: WorkEntry) => Traits | undefined {
  const variantsByName = new Map<string, { inputs: Inputs; traits: Traits }[]>();
  return (work) => {
    const summary = statusSummaryOf(work, epoch);
    if (!summary) return undefined;
    const { name, desired, reported } = work;
    const troubled = summary.hasErrors || reported?.problem !== undefined;
    const inputs = {
      summary,
      labels: desired?.labels,
      team: teamOf(work),
      workSet: ownerOf(work),
      images: imagesOf(work),
      problem: reported?.problem,
      errorTypes: reported?.errorTypes,
      reportState: troubled ? reportStateOf(work, epoch) : "",
      final: troubled && hasFailed(work),
    };
    const variants = variantsByName.get(name) ?? [];
    for (const variant of variants) if (alike(variant.inputs, inputs)) return variant.traits;
    const traits = traitsFrom(work, inputs, epoch);
    variantsByName.set(name, [...variants.slice(1 - variantsKept), { inputs, traits }]);
    return traits;
  };
}
