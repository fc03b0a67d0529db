import { getOption } from "@bufbuild/protobuf";
import { EventFilterSchema } from "../../proto/gen/spokework/v1/event_pb.js";
import { rule } from "../../proto/gen/spokework/v1/rule_pb.js";

export const eventTypes: readonly string[] = getOption(EventFilterSchema.field.types, rule).in;
