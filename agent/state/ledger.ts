import { create } from "@bufbuild/protobuf";
import { type GoneWork, LedgerSchema } from "../../proto/gen/spokework/v1/agent_state_pb.js";
import type { ClusterPolicy, TeamLimits } from "../../proto/gen/spokework/v1/head_pb.js";
import { decodeLedger, encodeLedger, ledgerRecord } from "./records.js";
import { createSaver, type Saver } from "./saver.js";
import type { Parts } from "./secret-format.js";
import type { SecretStore } from "./secret-store.js";

/** Tombstones are remembered so that a restored hub cannot revive a work; past this many, the oldest go. */
const maxGoneWorks = 5000;

/** The state that belongs to the cluster and not to one work. The message Ledger describes the fields. */
export interface OpenLedger {
  policy?: ClusterPolicy;
  teams: Map<string, TeamLimits>;
  gone: Map<string, GoneWork>;
  onceWorks: Set<string>;
  lostAt: bigint;
  policyUnknown: boolean;
  saver: Saver;
}

export function openLedger(store: SecretStore, records: ReadonlyMap<string, Parts>, now: number): OpenLedger {
  const stored = decodeLedger(records.get(ledgerRecord));
  // The ledger is the first record that an agent writes, so if there are others, it has been lost.
  const lost = !stored && records.size > 0;
  const ledger: OpenLedger = {
    policy: stored?.policy,
    teams: new Map(stored?.teams.map((team) => [team.name, team])),
    gone: new Map(stored?.gone.map((work) => [work.name, work])),
    onceWorks: new Set(stored?.onceWorks),
    lostAt: lost ? BigInt(now) : (stored?.lostAt ?? 0n),
    policyUnknown: lost || stored?.policyUnknown === true,
    saver: createSaver(() => {
      for (const name of [...ledger.gone.keys()].slice(0, -maxGoneWorks)) ledger.gone.delete(name);
      const { policy, lostAt, policyUnknown } = ledger;
      const lists = {
        gone: [...ledger.gone.values()],
        onceWorks: [...ledger.onceWorks],
        teams: [...ledger.teams.values()],
      };
      return store.save(
        ledgerRecord,
        encodeLedger(create(LedgerSchema, { policy, lostAt, policyUnknown, ...lists })),
      );
    }),
  };
  if (!stored) ledger.saver.touch();
  return ledger;
}
