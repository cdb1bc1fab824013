// Names and numbers as the command line writes them.

const counts = new Intl.NumberFormat("en");

/** @param {number | null} number */
export function count(number) {
  return number === null ? "unknown" : counts.format(number);
}

/**
 * @param {number} number
 * @param {string} noun
 */
export function plural(number, noun) {
  return `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} time */
export function milliseconds(time) {
  return `${time.toFixed(3)} ms`;
}

/** @param {number} time */
export function seconds(time) {
  return `${time.toFixed(3)}s`;
}

/** @param {{topic: string | null, partition: number | null}} subject */
export function partitionName(subject) {
  return `${subject.topic}-${subject.partition}`;
}

/** @param {NodeRef} node */
export function nodeName(node) {
  return typeof node === "number" ? `broker:${node}` : node;
}

/** @param {(string | number)[]} words */
export function commandLine(...words) {
  const quoted = words
    .map(String)
    .map((word) => (/^[\w:.,=/+@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`));
  return ["understudy", ...quoted].join(" ");
}
