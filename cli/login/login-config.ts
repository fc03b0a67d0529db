import { checkedIssuers } from "../../hub/login/issuers.js";
import { type Issuer, IssuerSchema } from "../../proto/gen/spokework/v1/login_pb.js";
import { badInput, placed } from "../../shared/base/errors.js";
import { isObject, type Json, listAt } from "../../shared/base/json.js";
import { validateMessage } from "../../shared/validation/proto-options.js";
import { apiVersion } from "../../source/document/kinds.js";
import { expectObject, messageFromDocument, refuseUnknownFields } from "../../source/document/message.js";
import { readFileText } from "../../source/manifest/files.js";
import { newBudget } from "../../source/manifest/input-limits.js";
import { parseDocuments } from "../../source/manifest/read.js";

/** A template that leaves `team:` or `group:` blank would otherwise widen the rule. */
function refuseBlankLimits(issuer: Json, path: string): void {
  for (const [index, rule] of listAt(issuer, "roles").entries()) {
    const blank = Object.entries(isObject(rule) ? rule : {}).find(
      ([, value]) => value === null || value === "",
    );
    if (blank) throw badInput(`${path}.roles[${index}].${blank[0]} is empty: fill it in, or leave it out`);
  }
}

async function readIssuer(written: Json, path: string): Promise<Issuer> {
  const issuer = messageFromDocument(IssuerSchema, written, path);
  refuseBlankLimits(written, path);
  await validateMessage(IssuerSchema, issuer, { path });
  return issuer;
}

/** The issuers in the text of a `--login-config` file. */
export async function parseLoginConfig(text: string, file: string): Promise<Issuer[]> {
  const [document, second] = parseDocuments(text, file).documents;
  try {
    const config = expectObject(document?.value, "the document");
    if (second || config.apiVersion !== apiVersion || config.kind !== "LoginConfig")
      throw badInput(`it must be one document, with apiVersion ${apiVersion} and kind LoginConfig`);
    refuseUnknownFields(config, ["apiVersion", "kind", "issuers"], "");
    if (!Array.isArray(config.issuers)) throw badInput("issuers must be a list");
    const issuers: Issuer[] = [];
    for (const [index, written] of config.issuers.entries())
      issuers.push(await readIssuer(written, `issuers[${index}]`));
    return checkedIssuers(issuers);
  } catch (error) {
    throw placed(file, error);
  }
}

export async function readLoginConfig(path: string): Promise<Issuer[]> {
  return parseLoginConfig(await readFileText(path, newBudget()), path);
}
