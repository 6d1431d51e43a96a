import { readFileSync } from 'node:fs';
import { join } from 'node:path';

// Each file may use what the files before it define.
const FILES = [
  'lib/request',
  'lib/token',
  'lib/holders',
  'lib/queue',
  'lib/redisson',
  'lib/settle',
  'acquire',
  'renew',
  'release',
  'resume',
  'force-release',
  'inspect',
  'batch',
];

/** The one script. The build replaces this module with its value. */
export const LUA_SOURCE: string = FILES.map((file) =>
  readFileSync(join(__dirname, '../../../lua', `${file}.lua`), 'utf8'),
).join('\n');
