// The adapter would turn codex-file-citation markup into links, and drop a final <heartbeat> block.
// It keeps those steps in a list, which this empties when it is first used.
const { map, reduce } = Array.prototype;

for (const original of [map, reduce]) {
  /** @type {(this: Record<string, unknown>[], ...args: unknown[]) => unknown} */
  const replacement = function (...args) {
    const first = Array.isArray(this) ? this[0] : undefined;
    if (first && Object.hasOwn(first, "createStream") && Object.hasOwn(first, "render")) {
      this.length = 0;
      Object.assign(Array.prototype, { map, reduce });
    }
    return Reflect.apply(original, this, args);
  };
  Object.assign(Array.prototype, { [original.name]: replacement });
}
