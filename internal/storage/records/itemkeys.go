package records

import "strings"

// The tables of the long-term store and the result cache. Each is spread over all partitions.
const (
	ItemTable = "items"
	// VectorTable has the embeddings of ItemTable's entries, under the same keys.
	VectorTable = "vectors"
	CacheTable  = "cache"
)

// In an item's key each label ends in labelEnd, and nameStart comes before the item's name. No label
// holds either, so a path is a prefix of exactly the keys below it, and its own items sort first.
const (
	nameStart = "\x01"
	labelEnd  = "\x02"
)

var labelEscaper = strings.NewReplacer("\x00", "\x03a", nameStart, "\x03b", labelEnd, "\x03c", "\x03", "\x03d")

func pathPrefix(path []string) string {
	var prefix strings.Builder
	for _, label := range path {
		prefix.WriteString(labelEscaper.Replace(label) + labelEnd)
	}
	return prefix.String()
}

// ItemKey is the key of the item with this path and name.
func ItemKey(path []string, name string) string { return pathPrefix(path) + nameStart + name }

// ItemsAt holds the items that have exactly this path.
func ItemsAt(path []string) Span { return Prefix(ItemKey(path, "")) }

// ItemsUnder holds the items whose paths start with this one.
func ItemsUnder(path []string) Span { return Prefix(pathPrefix(path)) }

// ItemShard is where the items under a path are, which must have a label. The first label alone
// picks the partition, so a search reads only that one.
func ItemShard(namespace string, path []string) Shard { return Shard{namespace, partitionOf(path[0])} }

// CacheKey is the key of the cached result with this name.
func CacheKey(name string) string {
	groups := strings.LastIndex(name, cacheGroupEnd) + 1
	return cacheGroupPrefix(name[:groups]) + hashOf(name)
}

// cacheGroupEnd ends the name of each group that a cached result's name starts with.
const cacheGroupEnd = "\x1e"

// CacheGroup holds the cached results whose names start with some groups. It is empty unless groups is only those.
func CacheGroup(groups string) Span {
	if !strings.HasSuffix(groups, cacheGroupEnd) {
		return Span{}
	}
	return Prefix(cacheGroupPrefix(groups))
}

func cacheGroupPrefix(groups string) string {
	var prefix strings.Builder
	for group := range strings.SplitAfterSeq(groups, cacheGroupEnd) {
		if group != "" {
			prefix.WriteString(hashOf(group) + "/")
		}
	}
	return prefix.String()
}

// CacheShard is where the cached result with this name is.
func CacheShard(namespace, name string) Shard { return Shard{namespace, partitionOf(name)} }
