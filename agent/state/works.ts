import type { WorkState } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import type { DesiredObject } from "../model/desired-object.js";
import type { Generations } from "../model/generation.js";
import type { Sharer } from "../model/item.js";
import { findListed } from "../model/resolve.js";
import { encodeWork, workRecord } from "./records.js";
import type { SecretStore } from "./secret-store.js";
import { createWork, type Work, type WorkHooks } from "./work.js";

const none: readonly never[] = [];

function wantedBy({ desired, observed: { resolved } }: Work, key: string): DesiredObject | undefined {
  if (desired.head.tombstone || resolved?.spec !== desired.spec) return undefined;
  const listed = findListed(resolved, key);
  return listed?.key === key ? listed : undefined;
}

/** The works on this cluster, by name and by the objects in their inventories. */
export class Works extends Map<string, Work> {
  readonly #byKey = new Map<string, readonly Work[]>();
  readonly #hooks: WorkHooks;

  constructor(store: Pick<SecretStore, "save">) {
    super();
    this.#hooks = {
      async save(work) {
        const { head } = work.desired;
        // A work that was never accepted has nothing to keep: the hub sends it again.
        if (head.specStamp) await store.save(workRecord(work.name), encodeWork(work));
        work.desired.noteStored(head);
      },
      onAdd: (work, key) => this.#byKey.set(key, [...this.holding(key), work]),
      onRemove: (work, key) => {
        const others = this.holding(key).filter((other) => other !== work);
        if (others.length > 0) this.#byKey.set(key, others);
        else this.#byKey.delete(key);
      },
    };
  }

  add(name: string, stored?: WorkState, generations?: Generations): Work {
    const work = createWork(name, stored, generations, this.#hooks);
    this.set(name, work);
    return work;
  }

  /** The works whose inventory has the object. */
  holding(key: string): readonly Work[] {
    return this.#byKey.get(key) ?? none;
  }

  /** The works that hold the object, other than the named one, as the planner sees them. */
  sharers(name: string, key: string): readonly Sharer[] {
    const works = this.holding(key);
    if (works.every((work) => work.name === name)) return none;
    return works.flatMap((work) => {
      const entry = work.inventory.entries.get(key);
      if (!entry || work.name === name) return [];
      return {
        work: work.name,
        entry,
        exclusive: work.desired.spec?.failOnSharedResource === true,
        removing: work.attempts.isRemoving(key),
        refused: work.attempts.failedWrites.get(key)?.error?.cause.case === "ownedByOtherWork",
        wanted: () => wantedBy(work, key),
      };
    });
  }

  /** Whether a work that holds the object is paused, or its manifest pauses the object. */
  pauses(key: string): boolean {
    return this.holding(key).some(
      ({ desired, inventory }) => desired.head.pause || inventory.entries.get(key)?.paused,
    );
  }

  /** Whether a work that holds the object has marked it to be kept. */
  keeps(key: string): boolean {
    return this.holding(key).some(({ inventory }) => {
      const entry = inventory.entries.get(key);
      return entry?.keepOnPrune || entry?.keepOnDelete;
    });
  }
}
