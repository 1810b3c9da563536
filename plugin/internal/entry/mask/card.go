package mask

import (
	"bytes"
	"regexp"
	"strings"

	"datadoglogs/plugin/internal/entry/pattern"
)

const minDigits, maxDigits = 13, 19

var (
	cardBytes = pattern.AlphabetOf("0123456789 -")
	hexDigits = pattern.AlphabetOf("0123456789abcdefABCDEF")
	idBytes   = pattern.AlphabetOf("0123456789abcdefABCDEF-")
)

var cards = Finder{
	hint:   pattern.MustCompile(`\d{4}[\d -]\d{4}`).Hints[0],
	inText: func(s *search, text []byte) { s.spans = appendCards(s.spans, text) },
	spares: isIDName,
}

func isDigit(text []byte, at int) bool { return at >= 0 && at < len(text) && text[at]-'0' <= 9 }

func digitsEnd(text []byte, at int) int {
	for isDigit(text, at) {
		at++
	}
	return at
}

// appendCards finds numbers in one piece, or in groups as on a card: four digits, and then up to six at a time.
func appendCards(spans []span, text []byte) []span {
	for from, to := cardBytes.Run(text, 0, minDigits); from < to; from, to = cardBytes.Run(text, to, minDigits) {
		for start := from; start+minDigits <= to; {
			end := digitsEnd(text, start)
			switch {
			case end-start == 4:
				spans = appendGrouped(spans, text, start)
			case isPlainCard(text[start:end]) && !isFraction(text, start) && !isPartOfID(text, start, end):
				spans = append(spans, span{from: start, to: end})
			}
			start = end + 1
		}
	}
	return spans
}

// appendGrouped tries each group as the last, since an expiry date may follow the number.
func appendGrouped(spans []span, text []byte, start int) []span {
	digits := append(make([]byte, 0, maxDigits+6), text[start:start+4]...)
	for at := start + 4; len(digits) < maxDigits && isDigit(text, at+1) && (text[at] == ' ' || text[at] == '-'); {
		end := digitsEnd(text, at+1)
		size := end - at - 1
		if size > 6 {
			break
		}
		digits = append(digits, text[at+1:end]...)
		if isCard(digits) && !isPartOfID(text, start, end) {
			spans = append(spans, span{from: start, to: end})
		}
		if size < 4 {
			break
		}
		at = end
	}
	return spans
}

// isPlainCard leaves out the rare lengths, which times and 64-bit ids have.
func isPlainCard(digits []byte) bool {
	return (len(digits) >= 14 && len(digits) <= 16 || len(digits) == maxDigits && bytes.HasPrefix(digits, []byte("62"))) && isCard(digits)
}

func isFraction(text []byte, start int) bool { return isDigit(text, start-2) && text[start-1] == '.' }

var uuid = regexp.MustCompile(`[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)

// isPartOfID knows a digest, a UUID, and what follows a name such as trace_id.
func isPartOfID(text []byte, start, end int) bool {
	const minDigest, maxID = 32, 64
	from, to := start, end
	for from > max(start-maxID, 0) && idBytes[text[from-1]] {
		from--
	}
	for to < min(end+maxID, len(text)) && idBytes[text[to]] {
		to++
	}
	digestFrom, digestTo := hexDigits.Run(text[:to], from, minDigest)
	if digestFrom <= start && digestTo >= end {
		return true
	}
	if found := uuid.FindIndex(text[from:to]); found != nil && from+found[0] <= start && from+found[1] >= end {
		return true
	}
	before := text[max(from-maxID, 0):from]
	return isIDName(bytes.TrimRight(before, `"'\ :=`))
}

// isIDName takes any letter case, prefix and separator, as in dd.trace_id and X-B3-SpanId.
func isIDName(name []byte) bool {
	for _, ending := range [...]string{"traceid", "spanid", "parentid", "traceparent"} {
		if endsInLetters(name, ending) {
			return true
		}
	}
	return false
}

func endsInLetters(name []byte, letters string) bool {
	for at := len(name) - 1; at >= 0 && letters != ""; at-- {
		if name[at]|0x20 == letters[len(letters)-1] {
			letters = letters[:len(letters)-1]
		} else if strings.IndexByte("_-.", name[at]) < 0 {
			return false
		}
	}
	return letters == ""
}

// issuers are ranges of a number's first four digits, with the lengths in use.
var issuers = [...]struct{ first, last, minLength, maxLength int }{
	{2200, 2204, 16, 19}, // Mir
	{2221, 2720, 16, 16}, // Mastercard
	{3000, 3059, 14, 19}, // Diners Club
	{3400, 3499, 15, 15}, // American Express
	{3528, 3589, 16, 19}, // JCB
	{3600, 3699, 14, 19}, // Diners Club
	{3700, 3799, 15, 15}, // American Express
	{3800, 3999, 14, 19}, // Diners Club
	{4000, 4999, 13, 19}, // Visa
	{5000, 5899, 16, 19}, // Mastercard, Maestro
	{6000, 6999, 16, 19}, // Discover, UnionPay, RuPay, Maestro
}

func isCard(digits []byte) bool {
	if len(digits) < minDigits {
		return false
	}
	prefix := 0
	for _, digit := range digits[:4] {
		prefix = 10*prefix + int(digit-'0')
	}
	for _, issuer := range &issuers {
		if prefix >= issuer.first && prefix <= issuer.last {
			return len(digits) >= issuer.minLength && len(digits) <= issuer.maxLength && passesLuhn(digits)
		}
	}
	return false
}

func passesLuhn(digits []byte) bool {
	sum := 0
	for i, digit := range digits {
		n := int(digit - '0')
		if (len(digits)-i)%2 == 0 {
			n = 2*n/10 + 2*n%10
		}
		sum += n
	}
	return sum%10 == 0
}
