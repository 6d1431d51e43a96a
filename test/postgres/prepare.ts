// Jest's global setup. Fetching here keeps it out of the tests' time limits, and does it once for all files.
import prepareRedis from '../support/prepare';
import { postgresPrograms } from './programs';

export default function prepare() {
  prepareRedis();
  process.env.POSTGRES_BIN = postgresPrograms();
}
