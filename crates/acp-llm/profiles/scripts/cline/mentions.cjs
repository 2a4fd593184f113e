// Cline would put the file in the prompt for each "@path", and has no setting for that.
const MENTION = String.raw`(^|[\s])@([^\s]+)`;

const { matchAll } = String.prototype;
String.prototype.matchAll = function (pattern) {
  return matchAll.call(pattern.source === MENTION ? "" : this, pattern);
};
