import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { parseDuration } from "../../shared/base/duration.js";
import { at, badInput } from "../../shared/base/errors.js";
import { spelled } from "../../shared/base/suggest.js";
import { eventTypes } from "../../shared/work/event-types.js";
import { selectorFlag } from "../flags/selector.js";
import { collect, printList, printWatch } from "../output/listing.js";
import { eventView } from "../views/event.js";
import type { Verbs } from "./noun.js";

function parseType(text: string): string {
  const type = spelled(text, eventTypes);
  if (!type) throw badInput(`--type ${JSON.stringify(text)}: the types are ${eventTypes.join(", ")}`);
  return type;
}

export const verbs: Verbs = {
  async get({ client: { events }, name, flags }) {
    const { cluster, since, output } = flags;
    const agoMs = since === undefined ? undefined : at("--since", () => parseDuration(since));
    const filter = {
      name,
      cluster,
      team: flags.team,
      types: flags.type?.flatMap((text) => text.split(",")).map(parseType),
      selector: selectorFlag(flags.selector),
      clusterSelector: selectorFlag(flags.clusterSelector),
      since: agoMs === undefined ? undefined : timestampFromMs(Math.max(0, Math.round(Date.now() - agoMs))),
    };
    if (flags.watch) return printWatch(eventView, (options) => events.watch(filter, options), output);
    await printList(eventView, await collect(events.list(filter)), output, "No events.");
  },
};
