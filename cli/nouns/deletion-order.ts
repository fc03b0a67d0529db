import type { Client } from "../../client/index.js";
import { hasCode } from "../../shared/base/errors.js";
import { dependenciesIn, dependentsFirst } from "../../shared/work/dependencies.js";
import type { Noun } from "./noun.js";

interface Named {
  noun: Noun;
  name?: string;
}

async function dependenciesOf(
  client: Client,
  { noun, name = "" }: Named,
  cluster: string | undefined,
): Promise<string[]> {
  try {
    if (noun.names[0] === "workset")
      return dependenciesIn((await client.workSets.get(name, { withSpec: true })).spec?.template);
    return noun.names[0] === "work" && cluster
      ? dependenciesIn((await client.get({ name, cluster }, { withSpec: true })).spec)
      : [];
  } catch (error) {
    // The delete itself reports what is missing, and works without a spec that the store has lost.
    if (hasCode(error, "NotFound") || hasCode(error, "DataLoss")) return [];
    throw error;
  }
}

/** An agent holds a deletion back only for a dependent work whose deletion it knows of, so those are sent first. */
export async function inDeletionOrder<Target extends Named>(
  client: Client,
  targets: readonly Target[],
  cluster: string | undefined,
): Promise<Target[]> {
  const dependencies = new Map<string, string[]>();
  for (const target of targets)
    dependencies.set(target.name ?? "", await dependenciesOf(client, target, cluster));
  const order = dependentsFirst([...dependencies.keys()], (name) => dependencies.get(name) ?? []);
  return targets.toSorted((a, b) => order.indexOf(a.name ?? "") - order.indexOf(b.name ?? ""));
}
