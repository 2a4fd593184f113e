// Qwen takes NO_PROXY from its settings only if the variable is not set, and no_proxy outranks
// that. This lets it take its list, and adds loopback, where the caller's tools are.
const { LOOPBACK } = require("../node/shared.cjs");

// Its launcher has no --expose-gc, and must pass the variables on as they are.
if (globalThis.gc) {
  if (process.env.NO_PROXY === LOOPBACK && !process.env.no_proxy) delete process.env.NO_PROXY;
  process.env = new Proxy(process.env, {
    get: (all, name) => Reflect.get(all, name) ?? (name === "NO_PROXY" ? LOOPBACK : undefined),
    set(all, name, value) {
      const isList = /^no_proxy$/i.test(String(name)) && value !== "*";
      return Reflect.set(all, name, isList ? `${value},${LOOPBACK}` : value);
    },
  });
}
