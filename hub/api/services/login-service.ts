import { create } from "@bufbuild/protobuf";
import { timestampFromMs } from "@bufbuild/protobuf/wkt";
import { CredentialRecordSchema, SignInSchema } from "../../../proto/gen/spokework/v1/identity_pb.js";
import {
  type LoginRequest,
  type LoginResponse,
  LoginResponseSchema,
  LoginService,
} from "../../../proto/gen/spokework/v1/login_pb.js";
import { parseDuration } from "../../../shared/base/duration.js";
import { messageOf, SpokeworkError } from "../../../shared/base/errors.js";
import { readPublicKey } from "../../../shared/identity/key-pair.js";
import { formatSelector } from "../../../shared/work/selector.js";
import { issueClientCertificate } from "../../identity/authority.js";
import { recordKey } from "../../identity/credential-record.js";
import { chooseGrant, grantsOf, teamsIn } from "../../login/grants.js";
import { refuseRevokedToken, refuseTooManySignIns, signInsOf } from "../../login/sign-in-records.js";
import { nameOf } from "../../login/token-claims.js";
import type { VerifyToken } from "../../login/verify-token.js";
import { type Service, service } from "../../model/call-context.js";
import { newClaims, type OperatorRole } from "../../model/claims.js";
import { Refusal } from "../../model/refusal.js";
import type { ServiceDeps } from "./deps.js";
import { rateLimit } from "./rate-limit.js";

const notSetUp = new SpokeworkError(
  "FailedPrecondition",
  "this hub trusts no issuer: start it with --login-config, or ask an admin for `spokework credential create`",
);
const tooMany = new Refusal("rate_limit", "too many attempts to sign in: try again shortly");

export function loginService({ state, identity, keys, options, audit, log }: ServiceDeps): Service {
  const { store } = state;
  const { issuers = [] } = options;
  // For each subject, so that one cannot lock out another. The jobs of one CI run share a subject.
  const signIns = rateLimit(1, 300);
  // Anyone can get tokens with any number of subjects from a public issuer, so those without a role share a limit.
  const strangers = rateLimit(10, 50);
  const warnings = rateLimit(1, 50);
  let verifier: Promise<VerifyToken> | undefined;

  async function signIn(request: LoginRequest, peer: string): Promise<LoginResponse> {
    if (issuers.length === 0) throw notSetUp;
    readPublicKey(request.publicKey);
    // A hub without sign-ins does not load the libraries.
    verifier ??= import("../../login/verify-token.js").then(({ tokenVerifier }) => tokenVerifier(issuers));
    const token = await (await verifier)(request.token, Date.now());
    const { issuer, subject } = token;
    const isGranted = grantsOf(token, issuers, state.teams.values()).length > 0;
    if (!(isGranted ? signIns(`${issuer.name} ${subject}`) : strangers(issuer.name))) throw tooMany;
    // Another replica may have changed a Team or revoked a credential a moment ago.
    await store.catchUp();
    const grants = grantsOf(token, issuers, state.teams.values());
    const { role, team, clusterSelector } = chooseGrant(token, grants, request);

    const now = Date.now();
    const earlier = signInsOf(identity.credentials.values(), token);
    refuseRevokedToken(earlier, token);
    refuseTooManySignIns(earlier, now);
    const lifetime = Math.round(parseDuration(issuer.lifetime));
    const claims = {
      ...newClaims(nameOf(token), role as OperatorRole, now, clusterSelector, team),
      login: create(SignInSchema, { issuer: issuer.url, subject, tokenIssuedAt: BigInt(token.issuedAt) }),
    };
    const certificate = await issueClientCertificate(keys, claims, request.publicKey, lifetime, now);
    const record = create(CredentialRecordSchema, {
      claims,
      author: "login",
      expiresAt: BigInt(now + lifetime),
      confirmedEpoch: store.epoch,
    });
    const detail = Object.entries({ role, team, clusters: formatSelector(clusterSelector), subject })
      .flatMap(([field, value]) => (value ? `${field}=${JSON.stringify(value)}` : []))
      .join(" ");
    const entry = { author: claims.name, credential: claims.id, action: "Login", detail, peer };
    await audit.track(
      (begin) => {
        begin(entry);
        return identity.credentials.update(recordKey(claims), () => record);
      },
      () => entry,
    );
    return create(LoginResponseSchema, {
      certificate,
      ca: keys.ca,
      claims,
      expiresAt: timestampFromMs(now + lifetime),
      otherTeams: teamsIn(grants).filter((each) => each !== team),
    });
  }

  return service(LoginService, {
    async listLoginProviders() {
      if (issuers.length === 0) throw notSetUp;
      const providers = issuers.flatMap(
        ({ name, url, clientId, publicClientSecret, scopes, redirectPort, ca }) =>
          clientId ? { name, url, clientId, publicClientSecret, scopes, redirectPort, ca } : [],
      );
      return { providers };
    },

    login: (request, { peer }) =>
      signIn(request, peer).catch((error: unknown) => {
        // Anyone may call, so a flood must not fill the log.
        if (warnings("")) log.warn({ peer, cause: messageOf(error) }, "a sign-in failed");
        throw error;
      }),
  });
}
