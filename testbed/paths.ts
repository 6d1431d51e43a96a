// Found by the package's name, since this code runs both from its source and compiled into .cache/.
import { dirname, join } from 'node:path';

export const ROOT = dirname(require.resolve('redis-baton/package.json'));
export const CACHE = join(ROOT, '.cache');
