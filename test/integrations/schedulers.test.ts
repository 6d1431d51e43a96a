import { needsPostgres, schedulerSuite } from './schedulers/suite';

schedulerSuite((name) => !needsPostgres(name));
