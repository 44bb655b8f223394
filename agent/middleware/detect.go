package middleware

import (
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

var detectors = map[string]func(text string) [][]int{
	"email": finder(`[\p{L}\p{N}._%+-]+@[\p{L}\p{N}-]+(?:\.[\p{L}\p{N}-]+)*\.\p{L}{2,}`, nil),
	// Cards are written whole, in fours, or as 4-6-5 and 4-6-4.
	"credit_card": finder(`\b(?:\d{13,19}|\d{4}(?:[ -]\d{4}){3}|\d{4}[ -]\d{6}[ -]\d{4,5})\b`, passesLuhn),
	"ip": func(text string) [][]int {
		return append(findIPv4(text), findIPv6(text)...)
	},
	"mac_address": finder(`(?i)\b[0-9a-f]{2}(?:[:-][0-9a-f]{2}){5}\b`, func(s string) bool {
		_, err := net.ParseMAC(s)
		return err == nil
	}),
	"url": finder(`(?i)\b(?:https?://|www\.)[^\s<>"'*]*[^\s<>"'*.,;:!?)\]]`, nil),
}

var (
	findIPv4 = finder(`\b\d{1,3}(?:\.\d{1,3}){3}\b`, isIP)
	// The digit tells an address from a name such as "Face::add".
	findIPv6 = finder(`(?i)\b[0-9a-f]{1,4}(?::[0-9a-f]{0,4}){1,6}:[0-9a-f]{1,4}\b`, func(s string) bool {
		return isIP(s) && strings.ContainsAny(s, "0123456789")
	})
)

func finder(pattern string, valid func(string) bool) func(string) [][]int {
	candidates := regexp.MustCompile(pattern)
	return func(text string) [][]int {
		return slices.DeleteFunc(candidates.FindAllStringIndex(text, -1), func(at []int) bool {
			return valid != nil && !valid(text[at[0]:at[1]])
		})
	}
}

func isIP(text string) bool {
	_, err := netip.ParseAddr(text)
	return err == nil
}

func passesLuhn(number string) bool {
	sum := 0
	double := false
	for _, c := range slices.Backward([]byte(number)) {
		if c < '0' || c > '9' {
			continue
		}
		digit := int(c - '0')
		if double {
			digit = digit*2%10 + digit/5
		}
		sum += digit
		double = !double
	}
	return sum%10 == 0
}
