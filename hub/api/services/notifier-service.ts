import { NotifierService } from "../../../proto/gen/spokework/v1/notifier_pb.js";
import { type Service, service } from "../../model/call-context.js";
import { applyNotifier } from "../../notifiers/apply.js";
import { existingNotifier, notifierView } from "../../notifiers/notifiers.js";
import { firstPage, readPageToken } from "../lists/page-tokens.js";
import type { ServiceDeps } from "./deps.js";

export function notifierService({ state: { store }, notifiers }: ServiceDeps): Service {
  const { records } = notifiers;
  return service(NotifierService, {
    async applyNotifier(request) {
      const { record, ...result } = await applyNotifier(notifiers, request);
      return { ...result, notifier: notifierView(notifiers, record) };
    },

    async getNotifier({ name }) {
      await store.catchUp();
      return { notifier: notifierView(notifiers, existingNotifier(name, records.get(name))) };
    },

    async listNotifiers({ pageSize, pageToken }) {
      const [after = ""] = readPageToken(pageToken);
      await store.catchUp();
      const rest = records
        .values()
        .filter(({ name }) => name > after)
        .sort((a, b) => (a.name < b.name ? -1 : 1));
      const { page, nextPageToken } = firstPage(rest, pageSize);
      return { notifiers: page.map((record) => notifierView(notifiers, record)), nextPageToken };
    },

    async deleteNotifier({ name }) {
      await records.update(name, (record) => existingNotifier(name, record) && null);
      return {};
    },
  });
}
