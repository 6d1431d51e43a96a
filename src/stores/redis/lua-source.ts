import { readFileSync } from 'node:fs';
import { join } from 'node:path';

function load(file: string): string {
  const source = readFileSync(join(__dirname, '../../../lua', `${file}.lua`), 'utf8');
  return source.replace(/^ *-- include (\S+)/gm, (_line, included: string) => load(included));
}

/** The one script. The build replaces this module with its value. */
export const LUA_SOURCE: string = load('batch');
