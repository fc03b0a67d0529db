import type { Noun } from "./noun.js";

const waiting = ["wait", "timeout"] as const;
const listing = ["output", "selector", "watch"] as const;
const queries = ["clusterSelector", "workset", "team", "condition", "error", "resource", "manager"] as const;

/** Everything that can follow a verb. */
export const nouns: readonly Noun[] = [
  {
    names: ["work", "works", "manifestwork", "manifestworks", "mw"],
    flags: {
      get: ["cluster", "allClusters", "showSecrets", "image", ...listing, ...queries],
      describe: ["cluster"],
      delete: ["cluster", "orphan", "skipHooks", "sign", "ignoreNotFound", ...waiting],
      wait: ["cluster", "for", "failFast", "timeout"],
      sync: ["cluster", "forceConflicts", "rerun", "skipHooks", "sign", ...waiting],
      pause: ["cluster", "reason", ...waiting],
      resume: ["cluster", ...waiting],
      history: ["cluster", "output", "generation", "showSecrets"],
      rollback: ["cluster", "toGeneration", ...waiting],
    },
    load: async () => (await import("./work.js")).verbs,
  },
  {
    names: ["workset", "worksets", "ws"],
    flags: {
      get: ["showSecrets", ...listing],
      describe: [],
      delete: ["orphan", "skipHooks", "sign", "ignoreNotFound", ...waiting],
      wait: ["for", "failFast", "timeout"],
      pause: ["reason", ...waiting],
      resume: waiting,
      history: ["output", "generation", "showSecrets"],
      rollback: ["toGeneration", "allowRemoval", ...waiting],
    },
    load: async () => (await import("./workset.js")).verbs,
  },
  {
    names: ["cluster", "clusters", "managedcluster", "managedclusters"],
    flags: {
      get: listing,
      describe: [],
      delete: ["ignoreNotFound", ...waiting],
      wait: ["for", "timeout"],
      pause: ["reason", ...waiting],
      resume: waiting,
    },
    load: async () => (await import("./cluster.js")).verbs,
  },
  {
    names: ["event", "events"],
    flags: { get: ["cluster", "clusterSelector", "team", "type", "since", ...listing] },
    load: async () => (await import("./event.js")).verbs,
  },
  {
    names: ["notifier", "notifiers"],
    flags: { get: ["output"], describe: [], delete: ["ignoreNotFound"] },
    load: async () => (await import("./notifier.js")).verbs,
  },
  {
    names: ["applyset", "applysets"],
    flags: { get: ["output"], describe: [], delete: ["ignoreNotFound"], approve: ["revision"] },
    load: async () => (await import("./applyset.js")).verbs,
  },
  {
    names: ["team", "teams"],
    flags: { get: ["output"], describe: [], delete: ["ignoreNotFound"] },
    load: async () => (await import("./team.js")).verbs,
  },
];
