import type { MessageInitShape } from "@bufbuild/protobuf";
import type {
  ApplyNotifierRequestSchema,
  ApplyNotifierResponse,
  Notifier,
} from "../../proto/gen/spokework/v1/notifier_pb.js";
import type { CallOptions } from "../../shared/grpc/connect.js";
import type { Api } from "../calls/api.js";
import { pages } from "../calls/pages.js";
import { retrying } from "../calls/retry.js";

/** For admins. No result holds a notifier's URL or secret. */
export interface NotifierMethods {
  apply(
    request: MessageInitShape<typeof ApplyNotifierRequestSchema>,
    options?: CallOptions,
  ): Promise<ApplyNotifierResponse>;
  get(name: string, options?: CallOptions): Promise<Notifier>;
  list(options?: CallOptions): AsyncIterable<Notifier>;
  /** What it has yet to send is not sent. */
  delete(name: string, options?: CallOptions): Promise<void>;
}

export function notifierMethods({ notifiers }: Api): NotifierMethods {
  return {
    apply: (request, options) => retrying(() => notifiers.applyNotifier(request, options), options?.signal),
    get: async (name, options) =>
      (await retrying(() => notifiers.getNotifier({ name }, options), options?.signal)).notifier as Notifier,
    async *list(options) {
      const fetchPage = (pageToken: string) => notifiers.listNotifiers({ pageToken }, options);
      for await (const page of pages(fetchPage, options?.signal)) yield* page.notifiers;
    },
    async delete(name, options) {
      await notifiers.deleteNotifier({ name }, options);
    },
  };
}
