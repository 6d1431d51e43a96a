// Loads the built library with the edits of a defect (defects.js). An edit that would change nothing is an error.
const { existsSync, readFileSync } = require('node:fs');
const Module = require('node:module');
const { join } = require('node:path');

const DIST = join(__dirname, '../../dist');

/** Gives the edited source of each file, by its path. Only a pattern with the `g` flag may fit more than once. */
function editedSources(edits) {
  const sources = new Map();
  for (const [file, find, replacement] of edits) {
    const path = join(DIST, file);
    if (!existsSync(path)) throw new Error(`The defect edits dist/${file}, which does not exist.`);
    const source = sources.get(path) ?? readFileSync(path, 'utf8');
    const edited = source.replace(find, replacement);
    if (edited === source) throw new Error(`The defect's pattern ${find} does not fit dist/${file}.`);
    const everywhere = typeof find === 'string' || find.global ? find : new RegExp(find, `${find.flags}g`);
    if (edited !== source.replaceAll(everywhere, replacement))
      throw new Error(`The defect's pattern ${find} fits dist/${file} more than once.`);
    sources.set(path, edited);
  }
  return sources;
}

function requireWith(edits) {
  const pending = editedSources(edits);
  const compile = Module.prototype._compile;
  Module.prototype._compile = function (source, path, ...rest) {
    const edited = pending.get(path) ?? source;
    pending.delete(path);
    return compile.call(this, edited, path, ...rest);
  };
  const library = require('redis-baton');
  Module.prototype._compile = compile;
  const [unused] = pending.keys();
  if (unused) throw new Error(`The defect edits ${unused}, which the library does not load.`);
  return library;
}

module.exports = { requireWith };
