package cli

import (
	"encoding/json"
	"strings"
	"time"
	"unicode"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/stepmesh/stepmesh/internal/base/jsontext"
)

// forJSON prepares a message, or a map that holds messages, for encoding/json. Unlike protojson it
// gives `bytes` fields as the JSON that they hold, 64-bit integers as numbers, and enums by their
// short names. Only absent values and unset messages are left out.
func forJSON(v any) any {
	switch v := v.(type) {
	case *timestamppb.Timestamp:
		return v.AsTime().Format(time.RFC3339Nano)
	case *durationpb.Duration:
		return v.AsDuration().String()
	case proto.Message:
		return messageJSON{v.ProtoReflect()}
	case map[string]any:
		prepared := make(map[string]any, len(v))
		for key, member := range v {
			prepared[key] = forJSON(member)
		}
		return prepared
	}
	return v
}

type messageJSON struct{ protoreflect.Message }

func (m messageJSON) MarshalJSON() ([]byte, error) {
	var members []jsontext.Member
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if !m.Has(field) && !field.IsList() && (field.HasPresence() || field.Kind() == protoreflect.BytesKind) {
			continue
		}
		text, err := jsontext.Marshal(fieldJSON(field, m.Get(field)))
		if err != nil {
			return nil, err
		}
		members = append(members, jsontext.Member{Key: string(field.Name()), Value: text})
	}
	return jsontext.Object(members...), nil
}

func fieldJSON(field protoreflect.FieldDescriptor, value protoreflect.Value) any {
	switch v := value.Interface().(type) {
	case protoreflect.List:
		items := make([]any, v.Len())
		for i := range items {
			items[i] = fieldJSON(field, v.Get(i))
		}
		return items
	case protoreflect.Map:
		members := map[string]any{}
		for key, member := range v.Range {
			members[key.String()] = fieldJSON(field.MapValue(), member)
		}
		return members
	case protoreflect.Message:
		return forJSON(v.Interface())
	case protoreflect.EnumNumber:
		return shortName(field.Enum(), v)
	case []byte:
		return json.RawMessage(v)
	default:
		return v
	}
}

// shortName turns RUN_STATUS_ROLLED_BACK into rolled_back, and an unspecified value into "".
func shortName(enum protoreflect.EnumDescriptor, number protoreflect.EnumNumber) string {
	value := enum.Values().ByNumber(number)
	switch {
	case number == 0:
		return ""
	case value == nil:
		return "unknown"
	}
	prefix := strings.TrimSuffix(string(enum.Values().ByNumber(0).Name()), "UNSPECIFIED")
	return strings.Map(unicode.ToLower, strings.TrimPrefix(string(value.Name()), prefix))
}

func nameOf(value protoreflect.Enum) string { return shortName(value.Descriptor(), value.Number()) }

// named is the reverse of nameOf. An unknown name gives the unspecified value.
func named[E interface {
	~int32
	protoreflect.Enum
}](name string) E {
	values := E(0).Descriptor().Values()
	for i := range values.Len() {
		if value := E(values.Get(i).Number()); nameOf(value) == name {
			return value
		}
	}
	return 0
}
