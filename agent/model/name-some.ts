export { nameSome } from "../../shared/base/name-some.js";
