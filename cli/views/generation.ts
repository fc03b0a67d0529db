import { type Generation, GenerationSchema } from "../../proto/gen/spokework/v1/work_pb.js";
import { messageDocument } from "../../source/document/write.js";
import { labelsText, shortHash } from "../output/cells.js";
import type { View } from "../output/listing.js";
import { isoTime } from "../output/time.js";

export function generationNote({ rollbackOf, haltCause, signature }: Generation): string {
  return [rollbackOf && `rollback to ${rollbackOf}`, haltCause, signature && `signed by ${signature.keyId}`]
    .filter(Boolean)
    .join(", ");
}

export const generationView: View<Generation> = {
  header: (wide) => [
    ...["GENERATION", "CREATED", "AUTHOR", "OUTCOME", "OBJECTS", "REVISION", "NOTE"],
    ...(wide ? ["DIGEST", "SOURCE", "NAMESPACE LABELS"] : []),
  ],
  rows: (kept, wide) => [
    [
      String(kept.generation),
      isoTime(kept.createdAt),
      kept.author,
      kept.outcome,
      String(kept.objects),
      shortHash(kept.source?.revision),
      generationNote(kept) || "-",
      ...(wide
        ? [shortHash(kept.digest), kept.source?.uri || "-", labelsText(kept.managedNamespaceMetadata?.labels)]
        : []),
    ],
  ],
  document: (kept) => messageDocument(GenerationSchema, kept),
  name: ({ generation }) => String(generation),
  title: ({ generation }) => `generation ${generation}`,
};
