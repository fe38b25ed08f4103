/* Formatted output. The driver's vprintf lacks some conversions and counts no characters, so the
 * compiler passes it only simple calls, and this does the rest. */

#define OUTLINED __attribute__((noinline)) static

/* Characters go to a buffer. Once it is full they are printed, if `prints`, or only counted. */
struct sink {
    char *buffer;
    size_t capacity, used, count;
    int prints;
};

struct conversion {
    _Bool left, plus, space, alternate, zeros;
    int width, precision; /* a precision below zero is none */
    char letter;
    _Bool negative;
    union {
        unsigned long integer;
        double real;
        const char *text;
    };
};

static void flush_sink(struct sink *sink)
{
    sink->buffer[sink->used] = 0;
    if (sink->used)
        printf("%s", sink->buffer);
    sink->used = 0;
}

OUTLINED void put(struct sink *sink, char character)
{
    sink->count++;
    if (sink->prints && (sink->used == sink->capacity || !character))
        flush_sink(sink);
    if (sink->prints && !character)
        printf("%c", 0);
    else if (sink->used < sink->capacity)
        sink->buffer[sink->used++] = character;
}

OUTLINED void put_many(struct sink *sink, char character, long count)
{
    while (count-- > 0)
        put(sink, character);
}

OUTLINED void put_text(struct sink *sink, const char *text, size_t limit)
{
    for (; limit && *text; limit--)
        put(sink, *text++);
}

static int is_upper(const struct conversion *c) { return c->letter < 'a'; }

OUTLINED void put_digits(struct sink *sink, unsigned long value, unsigned base, int least,
                         int upper)
{
    char digits[22];
    int count = 0;
    for (; value; value /= base)
        digits[count++] = (upper ? "0123456789ABCDEF" : "0123456789abcdef")[value % base];
    put_many(sink, '0', least - count);
    while (count)
        put(sink, digits[--count]);
}

static void put_exponent(struct sink *sink, char letter, int exponent, int least)
{
    put(sink, letter);
    put(sink, exponent < 0 ? '-' : '+');
    put_digits(sink, abs(exponent), 10, least, 0);
}

/* ---- Floating-point numbers ---- */

enum { FRACTION_BITS = 52, BIAS = 1023, MOST_LIMBS = 86, LIMB_DIGITS = 9, LIMB = 1000000000 };

/* The number 0.digits * 10^point. Its first and last digits are not zeros. */
struct decimal {
    char digits[MOST_LIMBS * LIMB_DIGITS];
    int count, point;
};

/* Gives m, and sets e, such that |x| = m * 2^(e - FRACTION_BITS). */
static unsigned long significand_of(double x, int *exponent)
{
    unsigned long bits, one = 1ul << FRACTION_BITS;
    memcpy(&bits, &x, sizeof bits);
    int biased = bits >> FRACTION_BITS & 0x7ff;
    *exponent = x == 0 ? 0 : (biased ? biased : 1) - BIAS;
    return bits % one + (biased ? one : 0);
}

/* Exact: m * 2^-k has the digits of m * 5^k. */
static void expand(struct decimal *number, double x)
{
    int exponent, used = 2;
    unsigned long significand = significand_of(x, &exponent);
    unsigned limbs[MOST_LIMBS];
    limbs[0] = significand % LIMB, limbs[1] = significand / LIMB;
    exponent -= FRACTION_BITS;
    for (int left = abs(exponent); left;) {
        unsigned long factor = 1, carry = 0;
        for (; left && factor < LIMB / 5; left--)
            factor *= exponent < 0 ? 5 : 2;
        for (int i = 0; i < used; i++, carry /= LIMB)
            limbs[i] = (carry += limbs[i] * factor) % LIMB;
        if (carry)
            limbs[used++] = carry;
    }
    struct sink digits = {number->digits, sizeof number->digits};
    while (used--)
        put_digits(&digits, limbs[used], 10, digits.used ? LIMB_DIGITS : 0, 0);
    number->count = digits.used;
    number->point = x == 0 ? 1 : number->count + (exponent < 0 ? exponent : 0);
    while (number->count && number->digits[number->count - 1] == '0')
        number->count--;
}

static char digit_at(const struct decimal *number, long index)
{
    return index >= 0 && index < number->count ? number->digits[index] : '0';
}

/* To nearest, ties to even. */
static void keep_digits(struct decimal *number, long kept)
{
    if (kept >= number->count)
        return;
    char next = digit_at(number, kept);
    int is_tie = next == '5' && kept + 1 == number->count;
    int up = is_tie ? digit_at(number, kept - 1) % 2 : next >= '5';
    number->count = kept < 0 ? 0 : kept;
    while (number->count && number->digits[number->count - 1] == (up ? '9' : '0'))
        number->count--;
    if (up && number->count)
        number->digits[number->count - 1]++;
    else if (up)
        number->digits[0] = '1', number->count = 1, number->point++;
}

static void put_decimal(struct sink *sink, const struct conversion *c)
{
    struct decimal number;
    expand(&number, c->real);
    char style = c->letter | ('a' - 'A');
    long places = c->precision < 0 ? 6 : c->precision;
    if (style == 'g')
        places -= places > 0;
    keep_digits(&number, places + (style == 'f' ? number.point : 1));
    int fixed = style == 'f' || style == 'g' && number.point > -4 && number.point <= places + 1;
    int whole = fixed ? number.point : 1;
    if (style == 'g')
        places = (c->alternate ? places + 1 : number.count) - whole;
    for (int i = whole > 0 ? 0 : whole - 1; i < whole; i++)
        put(sink, digit_at(&number, i));
    if (places > 0 || c->alternate)
        put(sink, '.');
    for (long i = 0; i < places; i++)
        put(sink, digit_at(&number, whole + i));
    if (!fixed)
        put_exponent(sink, is_upper(c) ? 'E' : 'e', number.point - 1, 2);
}

static void put_hexadecimal(struct sink *sink, const struct conversion *c)
{
    int exponent, places = FRACTION_BITS / 4;
    unsigned long significand = significand_of(c->real, &exponent);
    for (; c->precision < 0 && places && significand % 16 == 0; places--)
        significand /= 16;
    if (c->precision >= 0 && c->precision < places) {
        int dropped = 4 * (places - c->precision);
        significand += (1ul << dropped - 1) - 1 + (significand >> dropped & 1);
        significand >>= dropped, places = c->precision;
    }
    put_digits(sink, significand >> 4 * places, 16, 1, 0);
    if (places || c->alternate)
        put(sink, '.');
    put_digits(sink, significand % (1ul << 4 * places), 16, places, is_upper(c));
    put_many(sink, '0', c->precision - places);
    put_exponent(sink, is_upper(c) ? 'P' : 'p', exponent, 1);
}

/* ---- Conversions ---- */

static void put_prefix(struct sink *sink, const struct conversion *c)
{
    if (strchr("diaAeEfFgG", c->letter) && (c->negative || c->plus || c->space))
        put(sink, c->negative ? '-' : c->plus ? '+' : ' ');
    if (strchr("xX", c->letter) ? c->alternate && c->integer
                                : strchr("aA", c->letter) && __builtin_isfinite(c->real))
        put_text(sink, is_upper(c) ? "0X" : "0x", -1);
}

OUTLINED void put_body(struct sink *sink, const struct conversion *c)
{
    int least = c->precision < 0 ? 1 : c->precision;
    if (c->letter == 's') {
        put_text(sink, c->text, c->precision < 0 ? -1 : c->precision);
    } else if (c->letter == 'c') {
        put(sink, c->integer);
    } else if (c->letter == 'o') {
        put_many(sink, '0', c->alternate);
        put_digits(sink, c->integer, 8, least - c->alternate, 0);
    } else if (strchr("diuxX", c->letter)) {
        put_digits(sink, c->integer, strchr("xX", c->letter) ? 16 : 10, least, is_upper(c));
    } else if (!__builtin_isfinite(c->real)) {
        put_text(sink, &"infnanINFNAN"[3 * __builtin_isnan(c->real) + 6 * is_upper(c)], 3);
    } else if (strchr("aA", c->letter)) {
        put_hexadecimal(sink, c);
    } else {
        put_decimal(sink, c);
    }
}

static void put_padded(struct sink *sink, const struct conversion *c)
{
    struct sink counter = {0};
    if (c->width) {
        put_prefix(&counter, c);
        put_body(&counter, c);
    }
    long padding = c->width - (long)counter.count;
    put_many(sink, ' ', c->left || c->zeros ? 0 : padding);
    put_prefix(sink, c);
    put_many(sink, '0', !c->left && c->zeros ? padding : 0);
    put_body(sink, c);
    put_many(sink, ' ', c->left ? padding : 0);
}

static int read_count(const char **cursor, __builtin_va_list arguments)
{
    int count = 0;
    if (**cursor == '*')
        return ++*cursor, __builtin_va_arg(arguments, int);
    while (**cursor >= '0' && **cursor <= '9')
        count = 10 * count + *(*cursor)++ - '0';
    return count;
}

/* Reads from after a '%' to the conversion's letter; returns the size of an integer argument. */
static int read_options(struct conversion *c, const char **cursor, __builtin_va_list arguments)
{
    for (char flag; (flag = **cursor) && strchr("-+ #0'", flag); ++*cursor) {
        c->left |= flag == '-', c->plus |= flag == '+', c->space |= flag == ' ';
        c->alternate |= flag == '#', c->zeros |= flag == '0';
    }
    c->width = read_count(cursor, arguments);
    c->left |= c->width < 0, c->width = abs(c->width);
    c->precision = **cursor == '.' ? (++*cursor, read_count(cursor, arguments)) : -1;
    int size = sizeof(int);
    for (; **cursor && strchr("hlqjzt", **cursor); ++*cursor)
        size = **cursor == 'h' ? size / 2 : sizeof(long);
    c->letter = **cursor;
    return size;
}

static void read_value(struct conversion *c, int size, __builtin_va_list arguments)
{
    unsigned long word = c->integer = __builtin_va_arg(arguments, unsigned long);
    if (strchr("diouxX", c->letter)) {
        int unused = 64 - 8 * size;
        c->negative = strchr("di", c->letter) && (long)(word << unused) < 0;
        c->integer = (c->negative ? -word : word) << unused >> unused;
        c->zeros &= c->precision < 0;
    } else if (c->letter == 'p' && word) {
        c->letter = 'x', c->alternate = 1;
    } else if (strchr("pcs", c->letter)) {
        if (!word && c->letter != 'c')
            c->text = c->letter == 'p' ? "(nil)" : "(null)", c->letter = 's';
        c->zeros = 0;
    } else {
        c->negative = __builtin_signbit(c->real);
        c->zeros &= __builtin_isfinite(c->real);
    }
}

OUTLINED int put_format(struct sink *sink, const char *cursor, __builtin_va_list arguments)
{
    for (; *cursor; cursor++) {
        if (*cursor != '%' || *++cursor == '%') {
            put(sink, *cursor);
            continue;
        }
        struct conversion c = {0};
        int size = read_options(&c, &cursor, arguments);
        int wide = size == sizeof(long) && strchr("cs", c.letter);
        if (!c.letter || wide || !strchr("diouxXaAeEfFgGcspn", c.letter))
            __omp2ptx_stop("a format has only conversions that a device knows", "", 0);
        if (c.letter == 'n') {
            memcpy(__builtin_va_arg(arguments, void *), &sink->count, size);
        } else {
            read_value(&c, size, arguments);
            put_padded(sink, &c);
        }
    }
    return sink->count;
}

/* ---- The functions of <stdio.h> ---- */

int vprintf(const char *format, __builtin_va_list arguments)
{
    char buffer[512];
    struct sink sink = {buffer, sizeof buffer - 1, .prints = 1};
    int count = put_format(&sink, format, arguments);
    flush_sink(&sink);
    return count;
}

int vsnprintf(char *buffer, size_t size, const char *format, __builtin_va_list arguments)
{
    struct sink sink = {buffer, size ? size - 1 : 0};
    int count = put_format(&sink, format, arguments);
    if (size)
        buffer[sink.used] = 0;
    return count;
}

int vsprintf(char *buffer, const char *format, __builtin_va_list arguments)
{
    return vsnprintf(buffer, -1, format, arguments);
}

#define VARIADIC(call)                          \
    {                                           \
        __builtin_va_list arguments;            \
        __builtin_va_start(arguments, format);  \
        return call;                            \
    }
int printf(const char *format, ...) VARIADIC(vprintf(format, arguments))
int sprintf(char *to, const char *format, ...) VARIADIC(vsprintf(to, format, arguments))
int snprintf(char *to, size_t size, const char *format, ...)
    VARIADIC(vsnprintf(to, size, format, arguments))

int puts(const char *text)
{
    printf("%s\n", text);
    return 1;
}

int putchar(int character)
{
    printf("%c", character);
    return (unsigned char)character;
}
