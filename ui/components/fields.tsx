import type { ReactNode } from "react";
import type { Field } from "../../proto/gen/spokework/ui/v1/view_pb.js";

export function Fields({ fields }: { fields: readonly Field[] }): ReactNode {
  return (
    <dl className="fields">
      {fields.map(({ name, value }) => (
        <div key={`${name} ${value}`}>
          <dt>{name}</dt>
          <dd className="prose">{value}</dd>
        </div>
      ))}
    </dl>
  );
}
