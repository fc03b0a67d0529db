import { age } from "../../client/words/age.js";
import type { Notifier } from "../../proto/gen/spokework/v1/notifier_pb.js";
import { formatSelector } from "../../shared/work/selector.js";
import { counted } from "../output/cells.js";
import { isoTime } from "../output/time.js";
import { formatOf, notifierState } from "../views/notifier.js";
import { formatFields, formatFindings, joinSections } from "./finding.js";

export function describeNotifier(notifier: Notifier): string {
  const { name, spec, status } = notifier;
  const { destination, pending = 0, lastDeliveredAt, error, failingSince, missed } = status ?? {};
  const fields = formatFields([
    ["Name", name],
    ["State", notifierState(notifier)],
    ["Sends", `${formatOf(notifier)} messages to ${destination}`],
    ["Types", spec?.types.join(", ") || "all"],
    ["Selector", formatSelector(spec?.selector)],
    ["Clusters", formatSelector(spec?.clusterSelector)],
    ["Team", spec?.team],
    ["Delivered", lastDeliveredAt && `${isoTime(lastDeliveredAt)} (${age(lastDeliveredAt)} ago)`],
    ["Pending", counted(pending, "event")],
    ["Missed", missed ? `up to ${counted(missed, "event")}, which the hub no longer had` : undefined],
  ]);
  if (!error) return fields;
  const failure = formatFindings([
    {
      subject: `notifier ${name}`,
      reason: "Failing",
      failed: true,
      facts: [`since ${isoTime(failingSince)}: ${error}`],
      remedies: [
        [
          "The hub keeps trying, and sends the events in order. If the URL or the secret is wrong, apply the Notifier again",
        ],
      ],
    },
  ]);
  return joinSections(fields, failure);
}
