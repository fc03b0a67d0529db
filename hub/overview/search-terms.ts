import { create } from "@bufbuild/protobuf";
import { FleetWorksSchema } from "../../proto/gen/spokework/v1/fleet_pb.js";
import type { WorkSearch } from "../../proto/gen/spokework/v1/overview_pb.js";
import { type WorkFilter, WorkFilterSchema } from "../../proto/gen/spokework/v1/work_pb.js";
import { badInput } from "../../shared/base/errors.js";
import { quote, suggest } from "../../shared/base/suggest.js";
import { parseCondition } from "../../shared/work/condition-filter.js";
import { parseSelector } from "../../shared/work/selector.js";
import { statusSummaryOf } from "../index/status-summary.js";
import { troubleOf } from "./failure.js";
import type { Selection } from "./query.js";

const longestText = 512;
const workStates = FleetWorksSchema.fields.map(({ jsonName }) => jsonName).filter((name) => name !== "total");

/** In lower case, as all names are. */
export function wordsOf(text: string): string[] {
  if (text.length > longestText) throw badInput(`search.text: it is longer than ${longestText} characters`);
  return [...new Set(text.toLowerCase().split(/\s+/))].filter(Boolean);
}

export function requireState(state: string, states: readonly string[]): void {
  if (state && !states.includes(state))
    throw badInput(`search.state: unknown state ${quote(state)}; ${suggest(state, states)}`);
}

/** The parts of a search that a list's filter has too. */
export function filterOf(search: Partial<WorkSearch>): WorkFilter {
  const { cluster, name, workSet, team, image, label, condition } = search;
  return create(WorkFilterSchema, {
    ...{ cluster, name, workSet, team, image },
    labelSelector: label ? parseSelector(label) : undefined,
    conditions: condition
      ? condition.split(",").map((text) => parseCondition(text.trim(), "search.condition"))
      : [],
  });
}

/** Narrows what the search's filter selects by the search's other parts. */
export function narrowed(filtered: Selection, search: Partial<WorkSearch>, epoch: bigint): Selection {
  const { text = "", state = "", error = "" } = search;
  requireState(state, workStates);
  const words = wordsOf(text);
  return {
    cluster: filtered.cluster,
    work(work) {
      for (const word of words)
        if (!work.name.includes(word) && !work.cluster.name.includes(word)) return false;
      const category = statusSummaryOf(work, epoch)?.category;
      if (!category || (state && state !== category)) return false;
      if (error && !troubleOf(work, category, epoch).errors.includes(error)) return false;
      return filtered.work(work);
    },
  };
}
