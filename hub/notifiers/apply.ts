import { hash, randomBytes } from "node:crypto";
import { create, equals, toBinary } from "@bufbuild/protobuf";
import { timestampNow } from "@bufbuild/protobuf/wkt";
import {
  type ApplyNotifierRequest,
  type NotifierRecord,
  NotifierRecordSchema,
  type NotifierSpec,
  NotifierSpecSchema,
  type Receiver,
  ReceiverSchema,
} from "../../proto/gen/spokework/v1/notifier_pb.js";
import { badInput, ignoring, SpokeworkError } from "../../shared/base/errors.js";
import { hiddenValue } from "../../shared/secrets/mask.js";
import { validateMessage } from "../../shared/validation/proto-options.js";
import { type Notifiers, readReceiver } from "./notifiers.js";

export interface Applied {
  record: NotifierRecord;
  outcome: "created" | "configured" | "unchanged";
  receiverChanged: boolean;
}

function withReceiverHidden({ webhook, slack, ...filter }: NotifierSpec): NotifierSpec {
  return {
    ...filter,
    webhook: webhook && { ...webhook, url: hiddenValue, secret: hiddenValue },
    slack: slack && { ...slack, url: hiddenValue },
  };
}

/** A hidden value stands for the stored one, so that the output of `get` can be edited and applied. */
function receiverOf({ webhook, slack }: NotifierSpec, stored: Receiver | undefined): Receiver {
  const sameKind = stored && Boolean(stored.secret) === Boolean(webhook) ? stored : undefined;
  function resolve(field: "url" | "secret", given = ""): string {
    if (given !== hiddenValue) return given.trim();
    if (sameKind) return sameKind[field];
    throw badInput(`spec.${webhook ? "webhook" : "slack"}.${field} is hidden, and the hub has none to keep`);
  }
  const [url, secret] = [resolve("url", (webhook ?? slack)?.url), resolve("secret", webhook?.secret)];
  const unchanged = url === stored?.url && secret === stored.secret;
  return unchanged ? stored : create(ReceiverSchema, { url, secret, salt: randomBytes(16) });
}

/** A new notifier gets the events from now on. A changed one keeps its place, and tries again at once. */
export async function applyNotifier(notifiers: Notifiers, request: ApplyNotifierRequest): Promise<Applied> {
  const { state, events, records } = notifiers;
  const { name, spec: given = create(NotifierSpecSchema), validateOnly } = request;
  await validateMessage(NotifierSpecSchema, given, { path: "spec", refuseUnknown: true });
  await state.store.catchUp();
  const before = records.get(name);
  const stored = before && (await readReceiver(notifiers, before).catch(ignoring("DataLoss")));
  const receiver = receiverOf(given, stored);
  const receiverChanged = receiver !== stored;
  const spec = withReceiverHidden(given);
  if (before?.spec && !receiverChanged && equals(NotifierSpecSchema, before.spec, spec))
    return { record: before, outcome: "unchanged", receiverChanged };

  const bytes = toBinary(ReceiverSchema, receiver);
  const receiverDigest = hash("sha256", bytes);
  function next(current: NotifierRecord | undefined): NotifierRecord {
    if (current?.receiverDigest !== before?.receiverDigest)
      throw new SpokeworkError("Aborted", `notifier ${name} was changed meanwhile: apply it again`);
    const cursor = events.lastSequence();
    const base = current ?? create(NotifierRecordSchema, { name, createdAt: timestampNow(), cursor });
    const notBefore = base.attempt ? base.notBefore : 0n;
    return {
      ...base,
      spec,
      receiverDigest,
      destination: new URL(receiver.url).origin,
      notBefore,
      failures: 0,
    };
  }
  const record = validateOnly
    ? next(before)
    : await state.store.blobs.keep(receiverDigest, bytes, () => records.update(name, next));
  return { record: record as NotifierRecord, outcome: before ? "configured" : "created", receiverChanged };
}
