import { randomBytes } from "node:crypto";
import { equalInConstantTime } from "../../../shared/base/constant-time.js";

/** Who may use the view: a one-time secret buys a token, which lasts as long as the process. */
export interface Session {
  /** An earlier secret stops working. Tokens stay valid. */
  newSecret(): string;
  /** Gives the token, once for each secret. A wrong guess does not use the secret up. */
  redeem(secret: string): string | undefined;
  accepts(authorization: string | null): boolean;
}

const randomText = (): string => randomBytes(32).toString("base64url");

export function createSession(): Session {
  const token = randomText();
  let unused: string | undefined;
  return {
    newSecret() {
      unused = randomText();
      return unused;
    },
    redeem(secret) {
      if (unused === undefined || !equalInConstantTime(secret, unused)) return undefined;
      unused = undefined;
      return token;
    },
    accepts: (authorization) => equalInConstantTime(authorization ?? "", `Bearer ${token}`),
  };
}
