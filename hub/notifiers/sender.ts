import { randomUUID } from "node:crypto";
import { Gauge, type Registry } from "prom-client";
import type { Event } from "../../proto/gen/spokework/v1/event_pb.js";
import type { NotifierRecord } from "../../proto/gen/spokework/v1/notifier_pb.js";
import { sleep } from "../../shared/base/backoff.js";
import { messageOf } from "../../shared/base/errors.js";
import { boundedFetch } from "../../shared/net/fetch.js";
import type { Logger } from "../../shared/process/log.js";
import { version } from "../../shared/process/version.js";
import { every } from "../model/every.js";
import { counterFromZero, metric } from "../model/metrics.js";
import { slackMessage, webhookMessage } from "./messages.js";
import { eventFor, type Notifiers, readReceiver } from "./notifiers.js";
import { answerTimeoutMs, claimStep, resultStep } from "./progress.js";

const fetch = boundedFetch({ timeoutMs: answerTimeoutMs, ignoreBody: true });
const pollMs = 500;
const storeRetryMs = 5000;
const errorCharacters = 300;

/**
 * Sends each notifier its events in order, apart from the others and from all else that the hub does. Every
 * replica runs this, and one wins the claim on each attempt.
 */
export function startSending(notifiers: Notifiers, registry: Registry, log: Logger): void {
  const { events, records } = notifiers;
  const { signal } = notifiers.state.store;
  const busy = new Set<string>();
  const attempts = counterFromZero(
    metric(registry, "notifications_total", "This replica's attempts to send an event.", "outcome"),
    ["delivered", "failed"],
  );
  new Gauge({
    ...metric(registry, "notifier_failing", "1 if the notifier's last attempt failed.", "notifier"),
    collect() {
      this.reset();
      for (const { name, error } of records.values()) this.set({ notifier: name }, Number(error !== ""));
    },
  });

  function claim(record: NotifierRecord | undefined, attempt: string): [NotifierRecord?, Event?] {
    if (!record) return [];
    let event: Event | undefined;
    const claimed = claimStep(
      record,
      events.after(record.cursor),
      (each) => {
        event = eventFor(notifiers, record, each);
        return event !== undefined;
      },
      attempt,
      Date.now(),
    );
    return [claimed, event];
  }

  async function send(record: NotifierRecord, event: Event): Promise<void> {
    const { url, secret } = await readReceiver(notifiers, record);
    const { headers, body } = record.spec?.slack
      ? slackMessage(event)
      : webhookMessage(event, secret, new Date());
    const { ok, status } = await fetch(url, {
      method: "POST",
      headers: { ...headers, "content-type": "application/json", "user-agent": `spokework/${version}` },
      body,
      signal,
    });
    // Nothing else of the answer is kept, as it could repeat the URL.
    const redirect = status >= 300 && status < 400 ? ", and redirects are not followed" : "";
    if (!ok) throw new Error(`the receiver answers with HTTP ${status}${redirect}`);
  }

  async function sendNext(name: string): Promise<void> {
    const attempt = randomUUID();
    let event: Event | undefined;
    const record = await records.update(name, (current) => {
      const [claimed, next] = claim(current, attempt);
      event = next ?? event;
      return claimed;
    });
    if (!event || record?.attempt !== attempt) return;
    const error = await send(record, event).then(
      () => "",
      (cause: unknown) => messageOf(cause).slice(0, errorCharacters).toWellFormed() || "it failed",
    );
    signal.throwIfAborted();
    attempts.inc({ outcome: error ? "failed" : "delivered" });
    if (error && error !== record.error) log.warn({ notifier: name, cause: error }, "cannot send an event");
    await records.update(name, (current) =>
      current?.attempt === attempt ? resultStep(current, error, Date.now()) : undefined,
    );
  }

  async function drain(name: string): Promise<void> {
    busy.add(name);
    try {
      while (claim(records.get(name), "")[0]) await sendNext(name);
    } catch (error) {
      if (!signal.aborted)
        log.warn({ notifier: name, cause: messageOf(error) }, "cannot store a notifier's progress");
      await sleep(storeRetryMs, signal);
    } finally {
      busy.delete(name);
    }
  }

  every(pollMs, signal, log, "send events", () => {
    for (const name of records.keys()) if (!busy.has(name)) void drain(name);
  });
}
