import {
  AuthorizationResponseError,
  allowInsecureRequests,
  type Configuration,
  customFetch,
  discovery,
  ResponseBodyError,
} from "openid-client";
import type { LoginProvider } from "../../proto/gen/spokework/v1/login_pb.js";
import { messageOf, SpokeworkError } from "../base/errors.js";
import { boundedFetch } from "../net/fetch.js";

/** Reads an OpenID Connect issuer's discovery document. The caller has checked the URL with `secureUrl`. */
export function discoverProvider({
  url,
  clientId,
  publicClientSecret,
  ca,
}: Pick<LoginProvider, "url" | "clientId" | "publicClientSecret" | "ca">): Promise<Configuration> {
  const issuer = new URL(url);
  return discovery(issuer, clientId, publicClientSecret || undefined, undefined, {
    [customFetch]: boundedFetch({ ca }),
    execute: issuer.protocol === "http:" ? [allowInsecureRequests] : [],
  });
}

/** What went wrong with a provider. openid-client keeps the useful part in an error's fields or its cause. */
export function providerFault(error: unknown): string {
  if (error instanceof ResponseBodyError || error instanceof AuthorizationResponseError)
    return [error.error, error.error_description].filter(Boolean).join(": ").slice(0, 500);
  const cause = error instanceof Error ? error.cause : undefined;
  if (cause instanceof SpokeworkError) return cause.message;
  if (cause instanceof Response) return `${messageOf(error)} (HTTP ${cause.status})`;
  return cause instanceof Error ? `${messageOf(error)}: ${cause.message}` : messageOf(error);
}
