import { age } from "../../client/words/age.js";
import type { Notifier } from "../../proto/gen/spokework/v1/notifier_pb.js";
import { notifierDocument } from "../../source/document/write.js";
import type { View } from "../output/listing.js";
import type { Cell } from "../output/table.js";

export function notifierState({ status }: Notifier): Cell {
  if (status?.error) return { text: "Failing", tone: "red" };
  return status?.lastDeliveredAt ? { text: "Delivering", tone: "green" } : "Untried";
}

export const formatOf = ({ spec }: Notifier): string => (spec?.slack ? "slack" : "webhook");

export const notifierView: View<Notifier> = {
  header: () => ["NAME", "FORMAT", "DESTINATION", "STATE", "PENDING", "DELIVERED", "ERROR"],
  rows(notifier) {
    const { destination = "", pending = 0, lastDeliveredAt, error } = notifier.status ?? {};
    const delivered = lastDeliveredAt ? `${age(lastDeliveredAt)} ago` : "-";
    const state = notifierState(notifier);
    return [
      [notifier.name, formatOf(notifier), destination, state, String(pending), delivered, error || "-"],
    ];
  },
  document: notifierDocument,
  name: ({ name }) => `notifier/${name}`,
  title: ({ name }) => `notifier ${name}`,
};
