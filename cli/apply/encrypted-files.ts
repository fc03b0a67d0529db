import { hasCode } from "../../shared/base/errors.js";
import { changedSince } from "../../source/git/checkout-source.js";
import { color } from "../output/color.js";
import { plain } from "../output/plain.js";
import { type BatchContext, type Difference, sideBySide } from "./batch.js";

/** The revision that each work and WorkSet of this name was last applied from; undefined for a new one. */
function appliedRevisions({ client, requests }: BatchContext, name: string): Promise<(string | undefined)[]> {
  const { works, fleet } = client.api;
  const histories = [
    ...requests.works
      .filter((each) => each.name === name)
      .map(({ cluster }) => works.getWorkHistory({ cluster, name })),
    ...requests.workSets.filter((each) => each.name === name).map(() => fleet.getWorkSetHistory({ name })),
  ];
  return Promise.all(
    histories.map((history) =>
      history.then(
        ({ generations }) => generations.at(-1)?.source?.revision ?? "",
        (error: unknown) => (hasCode(error, "NotFound") ? undefined : Promise.reject(error)),
      ),
    ),
  );
}

/** Compares the ciphertext of each file with that in the commits which its readers were applied from. */
export async function* encryptedFiles(
  context: BatchContext,
  readers: ReadonlyMap<string, ReadonlySet<string>>,
): AsyncIterable<Difference> {
  async function hasChanged(file: string): Promise<boolean | undefined> {
    const revisions = await Promise.all(
      Array.from(readers.get(file) ?? [], (name) => appliedRevisions(context, name)),
    );
    const answers: (boolean | undefined)[] = [];
    for (const revision of new Set(revisions.flat()))
      answers.push(revision === undefined || (await changedSince(file, revision)));
    return answers.includes(true) || (answers.includes(undefined) ? undefined : false);
  }

  for (const [file, answer] of sideBySide([...readers.keys()].sort(), hasChanged)) {
    const changed = await answer;
    if (changed === false) continue;
    const summary = changed
      ? `${file}: encrypted, and changed`
      : `${file}: encrypted, and may have changed: git does not have what was last applied`;
    const text = changed ? color.bold(plain(`# ${file}: this encrypted file has changed`)) : "";
    yield { text, summary, errors: [], encrypted: { file, changed } };
  }
}
