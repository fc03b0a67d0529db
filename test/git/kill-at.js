// Preloaded into a follower. KILL_AT=Method:N kills it once the hub has answered the Nth call of that method, and before
// it hears the answer. Calls of ApplyWork count from the start of the run, as those before only validate.
import http2 from "node:http2";

const [method, nth] = process.env.KILL_AT.split(":");
const { connect } = http2;
let calls = 0;
let begun = false;

http2.connect = (...args) => {
  const session = connect(...args);
  const request = session.request.bind(session);
  session.request = (headers, ...rest) => {
    const stream = request(headers, ...rest);
    const called = headers[":path"].split("/").at(-1);
    begun ||= called === "BeginApplySet";
    if (called === method && (begun || method !== "ApplyWork") && ++calls === Number(nth))
      stream.once("response", () => process.kill(process.pid, "SIGKILL"));
    return stream;
  };
  return session;
};
