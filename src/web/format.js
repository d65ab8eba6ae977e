// Numbers and names as people read them.

import { MEASURES } from "./report.js";

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const THREE_DIGITS = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const SIZE_DIGITS = new Intl.NumberFormat("en-US", {
  minimumSignificantDigits: 3,
  maximumSignificantDigits: 3,
});
const COMPACT = new Intl.NumberFormat("en-US", {
  notation: "compact",
  maximumSignificantDigits: 3,
});

/** @param {number} bytes */
export function formatBytes(bytes) {
  let unit = 0;
  for (; bytes >= 1024 && unit < BYTE_UNITS.length - 1; unit++) bytes /= 1024;
  const whole = !unit || bytes >= 999.5;
  return `${whole ? Math.round(bytes) : SIZE_DIGITS.format(bytes)} ${BYTE_UNITS[unit]}`;
}

/** @param {number} bytes A power of two, or a small multiple of one. */
export function formatRoundBytes(bytes) {
  return formatBytes(bytes).replace(/\.0+ /, " ");
}

/** @param {number} count */
export function formatCount(count) {
  return (count < 1e8 ? GROUPED : COMPACT).format(count);
}

/** @param {number} count @param {string} noun */
export function formatPlural(count, noun) {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} value @param {number} measure */
export function formatMeasure(value, measure) {
  return MEASURES[measure].bytes ? formatBytes(value) : formatCount(value);
}

/** @param {number} change @param {number} measure */
export function formatChange(change, measure) {
  return (change > 0 ? "+" : change < 0 ? "−" : "") + formatMeasure(Math.abs(change), measure);
}

/** @param {number} part @param {number} whole */
export function formatShare(part, whole) {
  const percent = whole ? (100 * part) / whole : 0;
  if (percent > 0 && percent < 0.1) return "<0.1%";
  return `${Number(percent.toFixed(1))}%`;
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  if (seconds === 0) return "0";
  if (seconds < 0.001) return `${THREE_DIGITS.format(seconds * 1e6)} µs`;
  if (seconds < 1) return `${THREE_DIGITS.format(seconds * 1000)} ms`;
  if (seconds < 60) return `${THREE_DIGITS.format(seconds)} s`;
  if (seconds < 3600) return twoUnits(seconds, 60, "min", "s");
  if (seconds < 86400) return twoUnits(seconds / 60, 60, "h", "min");
  return twoUnits(seconds / 3600, 24, "d", "h");
}

/** @param {number} count @param {number} ratio @param {string} large @param {string} small */
function twoUnits(count, ratio, large, small) {
  const rest = Math.floor(count % ratio);
  return `${Math.floor(count / ratio)} ${large}${rest ? ` ${rest} ${small}` : ""}`;
}

/** @param {string} path */
export function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/**
 * A name without its template arguments: std::vector<int>::resize becomes std::vector::resize.
 * @param {string} name
 */
export function shortName(name) {
  if (!name.includes("<") || name.includes("operator<")) return name;
  let short = "";
  let depth = 0;
  for (let index = 0; index < name.length; index++) {
    const letter = name[index];
    // Rust's <T as Trait>::method has nothing before its bracket, and keeps it.
    if (letter === "<" && (depth || /\w/.test(name[index - 1] ?? ""))) depth++;
    else if (!depth) short += letter;
    else if (letter === ">" && name[index - 1] !== "-") depth--;
  }
  return depth ? name : short;
}
