package mask

import "bytes"

const leastDigits, mostDigits = 13, 19

var cardBytes, hexDigits = alphabetOf("0123456789 -"), alphabetOf("0123456789abcdefABCDEF")

func alphabetOf(members string) (a alphabet) {
	for _, c := range members {
		a.add(c, c)
	}
	return a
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
	for from, to := cardBytes.run(text, 0, leastDigits); from < to; from, to = cardBytes.run(text, to, leastDigits) {
		for start := from; start+leastDigits <= to; {
			end := digitsEnd(text, start)
			switch {
			case end-start == 4:
				spans = appendGrouped(spans, text, start)
			case isPlainCard(text[start:end]) && !isPartOfAnother(text, start, end):
				spans = append(spans, span{start, end})
			}
			start = end + 1
		}
	}
	return spans
}

// appendGrouped tries each group as the last, since an expiry date may follow the number.
func appendGrouped(spans []span, text []byte, start int) []span {
	digits := append(make([]byte, 0, mostDigits+6), text[start:start+4]...)
	for at := start + 4; len(digits) < mostDigits && isDigit(text, at+1) && (text[at] == ' ' || text[at] == '-'); {
		end := digitsEnd(text, at+1)
		size := end - at - 1
		if size > 6 {
			break
		}
		if digits = append(digits, text[at+1:end]...); isCard(digits) {
			spans = append(spans, span{start, end})
		}
		if at = end; size < 4 {
			break
		}
	}
	return spans
}

// isPlainCard leaves out the rare lengths, which times and 64-bit ids have.
func isPlainCard(digits []byte) bool {
	return (len(digits) >= 14 && len(digits) <= 16 || len(digits) == mostDigits && bytes.HasPrefix(digits, []byte("62"))) && isCard(digits)
}

// isPartOfAnother knows the fraction of a decimal number, and a digest or an id in hex.
func isPartOfAnother(text []byte, start, end int) bool {
	if isDigit(text, start-2) && text[start-1] == '.' {
		return true
	}
	const shortestDigest = 32
	from, to := hexDigits.run(text[:min(end+shortestDigest, len(text))], max(start-shortestDigest, 0), shortestDigest)
	return from <= start && to >= end
}

// issuers are ranges of a number's first four digits, with the lengths in use.
var issuers = [...]struct{ first, last, shortest, longest int }{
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
	if len(digits) < leastDigits {
		return false
	}
	prefix := 0
	for _, digit := range digits[:4] {
		prefix = 10*prefix + int(digit-'0')
	}
	for _, issuer := range &issuers {
		if prefix >= issuer.first && prefix <= issuer.last {
			return len(digits) >= issuer.shortest && len(digits) <= issuer.longest && passesLuhn(digits)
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
