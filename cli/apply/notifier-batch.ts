import { forEach } from "../../client/calls/for-each.js";
import type { Notifier } from "../../proto/gen/spokework/v1/notifier_pb.js";
import { ignoring } from "../../shared/base/errors.js";
import type { JsonObject } from "../../shared/base/json.js";
import { notifierDocument } from "../../source/document/write.js";
import { plain } from "../output/plain.js";
import { print } from "../output/print.js";
import { type Batch, type BatchContext, storeEach } from "./batch.js";
import { formatDiff } from "./format-preview.js";

/** What an apply sets. The hub has hidden the URL and the secret. */
function applied(notifier: Notifier | undefined): JsonObject | undefined {
  return (
    notifier && {
      spec: notifierDocument(notifier).spec ?? {},
      destination: notifier.status?.destination ?? "",
    }
  );
}

export function notifierBatch({ client, requests: { notifiers } }: BatchContext): Batch {
  return {
    check: () => forEach(notifiers, (request) => client.notifiers.apply({ ...request, validateOnly: true })),
    store: () =>
      storeEach(
        notifiers,
        ({ name }) => `notifier/${name}`,
        async (request) => {
          const { outcome } = await client.notifiers.apply(request);
          print(plain(`notifier/${request.name} ${outcome}`));
        },
      ),
    async *diff() {
      for (const request of notifiers) {
        const live = await client.notifiers.get(request.name).catch(ignoring("NotFound"));
        const { notifier, receiverChanged } = await client.notifiers.apply({
          ...request,
          validateOnly: true,
        });
        const note = live && receiverChanged ? { note: "the URL or the secret changes" } : undefined;
        const text = formatDiff(`Notifier ${request.name}`, applied(live), { ...applied(notifier), ...note });
        const change = live ? (text ? "to update" : "unchanged") : "to create";
        yield { text, summary: `notifier/${request.name}: ${change}`, errors: [] };
      }
    },
  };
}
