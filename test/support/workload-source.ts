import { randomUUID } from "node:crypto";
import { canonicalJson } from "../../shared/base/json.js";
import { resolve } from "../../shared/workset/substitution.js";
import type { RenderTarget, WorkloadSource } from "../../shared/workset/workload-source.js";

/** A source whose template is a function, which is told what it may generate. */
export function workloadSource(
  digest: string,
  template: (target: RenderTarget, random: () => string) => object[] | Promise<object[]>,
  more: Partial<WorkloadSource> = {},
): WorkloadSource & { renders: string[] } {
  const { references = [] } = more;
  const renders: string[] = [];
  return {
    ...{ digest, references, renders },
    descriptions: [`test ${digest}`],
    usesCapabilities: false,
    releases: [],
    inputDigest: async (cluster) => canonicalJson(references.map((each) => resolve(each, cluster) ?? null)),
    async render(target) {
      renders.push(target.cluster.name);
      const drawn: string[] = [];
      const objects = await template(target, () => drawn[drawn.push(randomUUID()) - 1]!);
      const texts = objects.map((object) => JSON.stringify(object));
      return {
        manifests: texts.map((text) => Buffer.from(text)),
        perCluster: drawn.length > 0,
        generated: texts.flatMap((text, index) => (drawn.some((value) => text.includes(value)) ? index : [])),
        warnings: [],
      };
    },
    ...more,
  };
}
