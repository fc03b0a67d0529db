import type { NotifierSpec } from "../../proto/gen/spokework/v1/notifier_pb.js";
import { hiddenValue } from "../secrets/mask.js";

const urlCharacters = 2000;

function urlProblem(field: string, url: string): string | undefined {
  if (url === hiddenValue) return undefined;
  if (url.length > urlCharacters) return `${field} is longer than ${urlCharacters} characters`;
  if (!/^https?:\/\/\S+$/i.test(url.trim()) || !URL.canParse(url.trim()))
    return `${field} must be a URL that starts with https:// or http://`;
  const { username, password } = new URL(url.trim());
  return username || password ? `${field} may not hold a user or a password` : undefined;
}

function secretProblem(secret: string): string | undefined {
  if (secret === hiddenValue) return undefined;
  const encoded = secret.trim().replace(/^whsec_/, "");
  const key = Buffer.from(encoded, "base64");
  return key.length >= 24 && key.length <= 64 && key.toString("base64") === encoded
    ? undefined
    : 'webhook.secret must be whsec_ and 24 to 64 bytes in base64; make one with: echo "whsec_$(openssl rand -base64 32)"';
}

/** No message quotes a URL or a secret. */
export function receiverProblem({ webhook, slack }: NotifierSpec): string | undefined {
  if (webhook && slack) return "has both webhook and slack; write a Notifier for each";
  if (slack) return urlProblem("slack.url", slack.url);
  if (!webhook) return "needs webhook or slack";
  return urlProblem("webhook.url", webhook.url) ?? secretProblem(webhook.secret);
}
