import type { ResourceError } from "../../proto/gen/spokework/v1/status_pb.js";
import { optionAnnotations } from "../../shared/work/annotations.js";
import { dnsLabel } from "../../shared/work/names.js";
import { shellCommand } from "../output/shell.js";
import { type Advice, type AdviceContext, applyAgain, kubectlRemedy } from "./advice.js";
import type { Remedy } from "./finding.js";
import { isChartAgent, limitedAgentAdvice } from "./limited-agent.js";

/** Going back helps only where there is something to go back to, and no WorkSet decides the content. */
function fixOrRollBack({ work, commands }: AdviceContext, fix: string): Remedy[] {
  if (work.workSet) return [[`${fix} in WorkSet ${work.workSet}, and apply that again`]];
  const back: Remedy[] = [
    [
      "Or go back to the generation before, which prunes the objects that it lacks",
      commands.onWork("rollback", work),
    ],
  ];
  return [[`${fix}, and apply again`], ...(work.generation > 1 && !work.tombstone ? back : [])];
}

/** A StatefulSet may own its claims, and its successor takes over the pods that it leaves. */
function recreateRemedies(context: AdviceContext): Remedy[] {
  const then = "so that the agent creates it anew";
  if (context.object?.group === "apps" && context.object.kind === "StatefulSet")
    return kubectlRemedy(
      context,
      `Or delete it without its pods and claims, ${then}`,
      "delete",
      "--cascade=orphan",
    );
  return kubectlRemedy(
    context,
    `Or delete it, which destroys its data and all that it owns, ${then}`,
    "delete",
  );
}

function signatureRemedies({ work, object, commands }: AdviceContext): Remedy[] {
  const sign = ["--sign", "KEY_FILE"];
  if (work.tombstone) {
    const orphan = work.tombstone.orphan ? ["--orphan"] : [];
    return [
      ["Delete it with a key that the agent trusts", commands.onWork("delete", work, ...orphan, ...sign)],
    ];
  }
  // A refused spec is reported without objects.
  if (!object && work.status?.resourceStatus?.manifests.length) {
    return [
      [
        "Sync again with a key that the agent trusts, and the same flags",
        commands.onWork("sync", work, ...sign),
      ],
    ];
  }
  return [applyAgain({ work, commands }, "Apply it with a key that the agent trusts", ...sign)];
}

/** The details of a typed error, and its remedies. */
export function errorAdvice({ cause, message }: ResourceError, context: AdviceContext): Advice {
  const { work, commands } = context;
  const retryNow: Remedy = ["The agent keeps retrying. To retry now", commands.onWork("sync", work)];
  const retry = work.tombstone || work.pause ? [] : [retryNow];
  switch (cause.case) {
    case "applyConflict": {
      const managers = [...new Set(cause.value.conflicts.map(({ manager }) => manager))].join(",");
      return {
        facts: cause.value.conflicts.map(({ field, manager }) => `${field} is held by ${manager}`),
        remedies: [
          [
            "Overwrite the other managers' values, this once, in every object of the work",
            commands.onWork("sync", work, "--force-conflicts"),
          ],
          [
            `To take them always, annotate the manifest with ${optionAnnotations.overrideManagers}: ${JSON.stringify(managers)}`,
          ],
          [`To leave them, drop them from the manifest or list them in ${optionAnnotations.ignoreFields}`],
        ],
      };
    }
    case "ownedByOtherWork": {
      const other = { name: cause.value.work, cluster: work.cluster };
      return {
        facts: cause.value.fields.map((field) => `${field} is held by work ${other.name}`),
        remedies: [
          [
            "Make both works agree on the object, or drop it from one. See the other",
            commands.onWork("get", other, "-o", "yaml"),
          ],
        ],
      };
    }
    case "invalid":
    case "immutableField": {
      const facts = cause.value.fields.map(({ field, cause: why }) => (field ? `${field}: ${why}` : why));
      if (cause.case === "invalid")
        return { facts, remedies: fixOrRollBack(context, "Correct the manifest") };
      return {
        facts,
        remedies: [
          ...fixOrRollBack(context, "To keep the object, restore the field"),
          ...recreateRemedies(context),
          [
            `To have it deleted and created anew whenever that destroys no data, annotate the manifest with ${optionAnnotations.recreateOnImmutable}: "true"`,
          ],
        ],
      };
    }
    case "forbidden": {
      const { user, verb, resource, refusedBy } = cause.value;
      if (refusedBy === "Team") {
        const limits = commands.spokework("describe", "team", work.team);
        const widen: Remedy = ["Or ask an admin to change what the team may reach, which this shows", limits];
        return { facts: [], remedies: [...fixOrRollBack(context, "Keep within the team's limits"), widen] };
      }
      if (isChartAgent(user)) return limitedAgentAdvice(context, cause.value, retry);
      const namespace = context.object?.namespace ? [`--namespace=${context.object.namespace}`] : [];
      const check = shellCommand(
        "kubectl",
        "auth",
        "can-i",
        `--as=${user}`,
        ...namespace,
        "--",
        verb,
        resource,
      );
      const known = user && verb && resource;
      const grant: Remedy = known
        ? [`Let ${user} ${verb} ${resource}. To check, with kubectl on ${work.cluster}`, check]
        : [`Grant the permission on ${work.cluster}`];
      return { facts: [], remedies: [grant, ...retry] };
    }
    case "admissionDenied":
      return {
        facts: [],
        remedies: [
          ...fixOrRollBack(context, `Make the manifest pass ${cause.value.refusedBy || "admission"}`),
          ...retry,
        ],
      };
    case "kindNotServed": {
      const { kind, apiVersion } = cause.value;
      const group = apiVersion.includes("/") ? apiVersion.replace(/\/.*/s, "") : "";
      return {
        facts: [],
        remedies: [
          [
            `Install the CRD of ${kind} ${apiVersion}, or add it to this work; the agent then goes on by itself`,
          ],
          [
            `See what is served, with kubectl on ${work.cluster}`,
            shellCommand("kubectl", "api-resources", `--api-group=${group}`),
          ],
        ],
      };
    }
    case "namespaceUnavailable": {
      const { namespace, terminating } = cause.value;
      const remedies: Remedy[] = terminating
        ? [
            [
              `See what the namespace's deletion waits for, with kubectl on ${work.cluster}`,
              shellCommand("kubectl", "describe", `namespace/${namespace}`),
            ],
          ]
        : [
            [
              `Create the namespace, with kubectl on ${work.cluster}`,
              // This command takes no "--", and a name that is not valid could be read as a flag.
              dnsLabel.test(namespace)
                ? shellCommand("kubectl", "create", "namespace", namespace)
                : undefined,
            ],
            [`Or add it to the work, or apply with -n ${namespace} --create-namespace`],
          ];
      return { facts: [], remedies };
    }
    case "deleteBlocked": {
      const { finalizers, foreignObjects } = cause.value;
      const orphan: Remedy[] = [
        ["Or leave the remaining objects in place", commands.onWork("delete", work, "--orphan")],
      ];
      return {
        facts: [...finalizers, ...foreignObjects]
          .filter((name) => !message.includes(name))
          .map((name) => `in the way: ${name}`),
        remedies: [
          ...(finalizers.length > 0
            ? kubectlRemedy(
                context,
                "The finalizer's controller has to let go. Only if it is gone for good, remove the finalizer, which lets the object be deleted without that cleanup",
                "edit",
              )
            : [
                [
                  "Move what is in the way, or set spec.deleteOption.cascadeForeign to have it deleted too",
                ] satisfies Remedy,
                ...kubectlRemedy(
                  context,
                  "Or delete it with all that it holds, other people's objects and data included",
                  "delete",
                ),
              ]),
          ...(work.tombstone && !work.workSet ? orphan : []),
        ],
      };
    }
    case "signatureInvalid":
      return {
        facts: ["nothing was changed"],
        remedies: signatureRemedies(context),
      };
    case "agentTooOld":
      return {
        facts: [
          "nothing was changed, and the generation before stays enforced",
          `it is applied once the cluster's agent is upgraded to ${cause.value.neededVersion}`,
        ],
        remedies: [["See the agent's version", commands.spokework("describe", "cluster", work.cluster)]],
      };
    case "hookFailed":
      return {
        facts:
          cause.value.phase === "pre-apply"
            ? ["no ordinary object has changed, and any generation before stays enforced"]
            : [],
        remedies: [
          [
            "To retry now, once the cause is gone, which deletes a Job or Pod that has failed",
            commands.onWork("sync", work, "--rerun"),
          ],
          ["Or go on without it", commands.onWork(work.tombstone ? "delete" : "sync", work, "--skip-hooks")],
          ...(work.tombstone ? [] : fixOrRollBack(context, "Or correct the hook")),
        ],
      };
    case "applyOnceUncertain":
      return {
        facts: [],
        remedies: [
          [
            "Find out whether it ran and succeeded. If not, or if it may run twice",
            commands.onWork("sync", work, "--rerun"),
          ],
          ["If it ran and succeeded, drop it from the work, and apply again"],
        ],
      };
    default:
      return {
        facts: [],
        remedies: [...retry, ["Check the path to the cluster", commands.spokework("doctor")]],
      };
  }
}
