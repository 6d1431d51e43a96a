import { conformance } from '../conformance/suite';

conformance('sentinel');
