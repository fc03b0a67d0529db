import type { MessageInitShape as Init } from "@bufbuild/protobuf";
import type { Generation } from "../../../client/index.js";
import {
  type Action,
  type FieldSchema,
  type FindingSchema,
  type GenerationRowSchema,
  type RemedySchema,
  Tone,
} from "../../../proto/gen/spokework/ui/v1/view_pb.js";
import { type Field, type Finding, groupFindings, type Remedy } from "../../describe/finding.js";
import type { Cell } from "../../output/table.js";
import { generationNote } from "../../views/generation.js";

// The parts that screens share, from the data that the terminal prints.

type ActionsByCommand = ReadonlyMap<string, Action>;

const tones: Record<string, Tone> = { green: Tone.GOOD, yellow: Tone.WAITING, red: Tone.BAD };

export function stateOf(cell: Cell): { text: string; tone: Tone } {
  const { text, tone = "" } = typeof cell === "string" ? { text: cell } : cell;
  return { text, tone: tones[tone] ?? Tone.UNSPECIFIED };
}

export function fieldRows(fields: readonly Field[]): Init<typeof FieldSchema>[] {
  return fields.flatMap(([name, value]) => (value ? [{ name, value: stateOf(value).text }] : []));
}

export function remedyRows(
  remedies: readonly Remedy[],
  actions?: ActionsByCommand,
): Init<typeof RemedySchema>[] {
  return remedies.map(([text, command = ""]) => ({ text, command, action: actions?.get(command) }));
}

export function findingRows(
  findings: readonly Finding[],
  actions?: ActionsByCommand,
): Init<typeof FindingSchema>[] {
  return groupFindings(findings).map((group) => ({
    ...group,
    remedies: remedyRows(group.remedies, actions),
  }));
}

export function historyRows(
  history: readonly Generation[],
  rollbacks: readonly Action[],
): Init<typeof GenerationRowSchema>[] {
  return history.toReversed().map((kept) => {
    const { generation, createdAt, author, outcome, objects, source } = kept;
    const rollback = rollbacks.find(({ toGeneration }) => toGeneration === generation);
    return {
      generation,
      createdAt,
      author,
      outcome,
      objects,
      revision: source?.revision,
      note: generationNote(kept),
      rollback,
    };
  });
}
