// Pi would swap an image for a remark. This has it sent, or fails the turn.

/** @typedef {import("./api.js").Message} Message */

/** @param {import("./api.js").Pi} pi */
function keepImages(pi) {
  pi.on("context", ({ messages }, { model, ui, abort }) => {
    const loss = imageLoss(messages, pi.getSettings?.());
    if (loss) {
      ui.notify(`Pi model error: ${loss}`, "error");
      abort();
    } else if (model && !model.input.includes("image") && messages.some(hasImage)) {
      // The model is not declared to see. Let its provider decide.
      model.input = [...model.input, "image"];
    }
  });
}

/** @param {Message | undefined} message */
const partsOf = (message) => (Array.isArray(message?.content) ? message.content : []);

/** @param {Message} message */
const hasImage = (message) =>
  message.role === "user" && partsOf(message).some(({ type }) => type === "image");

/**
 * Why an image cannot reach the model, if one cannot.
 * @param {Message[]} messages
 * @param {import("./api.js").Settings | undefined} settings
 */
function imageLoss(messages, settings) {
  if (settings?.images?.blockImages && messages.some(hasImage)) {
    return "its setting images.blockImages keeps images from the model; turn that off, or send no image";
  }
  const prompt = partsOf(messages.findLast(({ role }) => role === "user"))[0]?.text ?? "";
  if (/\n\[Image omitted: could not be [^\n]*\](\n\[Image [^\n]*\])*$/.test(prompt)) {
    return "it could not read an image, and left it out; send an intact PNG, JPEG, GIF or WebP";
  }
  return undefined;
}

module.exports = { keepImages };
