import { toBinary } from "@bufbuild/protobuf";
import { type TeamSpec, TeamSpecSchema } from "../../proto/gen/spokework/v1/team_pb.js";
import { badInput } from "../base/errors.js";
import { quote } from "../base/suggest.js";
import { dnsLabelProblem } from "../work/names.js";
import { validateSelector } from "../work/selector.js";

/** Each agent that has a work of the team stores its limits. */
const specBytes = 32 * 1024;

/** Checks what the options on the proto's fields cannot say. */
export function checkTeamSpec(spec: TeamSpec | undefined): asserts spec is TeamSpec {
  if (!spec?.clusterSelector)
    throw badInput("spec.clusterSelector is missing; for every cluster, write clusterSelector: {}");
  if (toBinary(TeamSpecSchema, spec).length > specBytes) throw badInput("spec is past the limit of 32 KiB");
  validateSelector(spec.clusterSelector, "spec.clusterSelector");
  for (const [index, pattern] of spec.namespaces.entries()) {
    if (dnsLabelProblem(pattern.replaceAll("*", "a")))
      throw badInput(
        `spec.namespaces[${index}]: ${quote(pattern)} must be a namespace's name, which may hold *`,
      );
  }
  for (const [index, { group, kind }] of spec.clusterResources.entries()) {
    const place = `spec.clusterResources[${index}]`;
    if (group.includes("/")) throw badInput(`${place}.group: write ${quote(group)} without its version`);
    if (!/^[A-Z*][A-Za-z\d*]*$/.test(kind))
      throw badInput(`${place}.kind: ${quote(kind)} must be a kind such as ClusterRole, which may hold *`);
    if (group === "" && kind === "Namespace")
      throw badInput(`${place}: a team holds the Namespaces in spec.namespaces, and no others`);
  }
}
