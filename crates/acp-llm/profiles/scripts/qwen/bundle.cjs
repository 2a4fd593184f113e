// Qwen's bundle gives each class and function its name as it is defined, which is the time to
// change it.

/** @type {Map<unknown, (defined: never) => void>} */
const changes = new Map();

const { defineProperty } = Object;
Object.defineProperty = (target, key, property) => {
  if (key === "name") changes.get(property.value)?.(/** @type {never} */ (target));
  return defineProperty(target, key, property);
};

/**
 * @template Defined
 * @param {string} name
 * @param {(defined: Defined) => void} change
 */
function whenDefined(name, change) {
  changes.set(name, change);
}

module.exports = { whenDefined };
