import type { ObjectGroup, ObjectRow } from "../../../proto/gen/spokework/ui/v1/view_pb.js";

/** An object, or the heading of a group, whose key is its title. */
export interface Line {
  key: string;
  object?: ObjectRow;
}

export const qualifiedName = ({ namespace, name }: ObjectRow): string =>
  namespace ? `${namespace}/${name}` : name;

/** The objects that have every word of the filter, each group under its heading. */
export function objectLines(groups: readonly ObjectGroup[], filter = ""): Line[] {
  const words = filter.toLowerCase().split(/\s+/);
  const matches = (object: ObjectRow): boolean => {
    const text =
      `${object.kind} ${qualifiedName(object)} ${object.state?.text} ${object.detail}`.toLowerCase();
    return words.every((word) => text.includes(word));
  };
  return groups.flatMap(({ title, objects }) => {
    // Two API groups may have the same kind, so a name can come twice.
    const seen = new Map<string, number>();
    const lines = objects.filter(matches).map((object): Line => {
      const id = `${title}\n${object.kind}\n${qualifiedName(object)}`;
      seen.set(id, (seen.get(id) ?? 0) + 1);
      return { key: `${id}\n${seen.get(id)}`, object };
    });
    return lines.length > 0 ? [{ key: title }, ...lines] : [];
  });
}
