import { applySetMethods } from "../../client/applysets/methods.js";
import type { Client } from "../../client/index.js";

export type Interceptor = (method: string, request: any, send: () => Promise<any>) => Promise<any>;

/** The client's apply sets, with each call to the real hub passing through the interceptor. */
export function intercepted({ api }: Client, interceptor: Interceptor): Client["applySets"] {
  const wrap = (stub: any) =>
    new Proxy(stub, {
      get: (_stub, method: string) => (request: any, options: any) =>
        interceptor(method, request, () => stub[method](request, options)),
    });
  return applySetMethods(
    Object.fromEntries(Object.entries(api).map(([name, stub]) => [name, wrap(stub)])) as any,
  );
}

/** As the hub sees a process that is killed: from the first call that `dies` at, none arrives. */
export function killedAt(
  client: Client,
  dies: (method: string, request: any) => boolean,
): Client["applySets"] {
  let dead = false;
  return intercepted(client, async (method, request, send) => {
    dead ||= dies(method, request);
    if (dead) throw new Error("killed");
    return send();
  });
}
