/* The logarithm and exponential are worked out here because libm's would bring libm into hosts. */
#include "tracker/sampler.h"

#include "tracker/common.h"

#define LN_2 0.69314718055994531
#define LARGEST_RESULT 0x1p62

uint64_t random_next(uint64_t *state)
{
    *state += UINT64_C(0xa0761d6478bd642f);
    return hash_in(hash_in(0, *state), *state);
}

static uint64_t whole(double value, double largest)
{
    return (uint64_t)(value < largest ? value : largest);
}

/* -ln(fraction / 2^64), from the series for the inverse hyperbolic tangent. */
static double negative_log(uint64_t fraction)
{
    int halvings = __builtin_clzll(fraction | 1);
    double mantissa = (double)((fraction | 1) << halvings >> 11) * 0x1p-53;
    double ratio = (1 - mantissa) / (1 + mantissa), sum = 0;
    for (int odd = 17; odd > 0; odd -= 2)
        sum = sum * ratio * ratio + 1.0 / odd;
    return halvings * LN_2 + 2 * ratio * sum;
}

/* 1 - exp(-x): a short series for a small part of x, then doubled back up. */
static double chance_of_sample(double x)
{
    if (x > 40)
        return 1;
    int halvings = 0;
    for (; x > 0x1p-6; halvings++)
        x /= 2;
    double chance = x * (1 - x / 2 * (1 - x / 3 * (1 - x / 4 * (1 - x / 5))));
    while (halvings--)
        chance *= 2 - chance;
    return chance;
}

static NOINLINE uint64_t draw_gap(uint64_t *random, uint64_t interval)
{
    return whole(negative_log(random_next(random)) * (double)interval, LARGEST_RESULT);
}

static NOINLINE void weigh(uint64_t *random, uint64_t interval, struct ledger_entry *entry)
{
    double weight = 1 / chance_of_sample((double)entry->size / (double)interval);
    entry->bytes = whole(weight * (double)entry->size + 0.5, LARGEST_RESULT);
    /* Rounded up or down at random: always rounding 1.58 to 2 would be a bias. */
    double fraction = (double)(random_next(random) >> 11) * 0x1p-53;
    entry->objects = (uint32_t)whole(weight + fraction, UINT32_MAX);
}

uint64_t sampler_gap(uint64_t *random, uint64_t interval)
{
    unsigned saved = floating_point_borrow();
    uint64_t gap = draw_gap(random, interval);
    floating_point_return(saved);
    return gap;
}

void sampler_weigh(uint64_t *random, uint64_t interval, struct ledger_entry *entry)
{
    unsigned saved = floating_point_borrow();
    weigh(random, interval, entry);
    floating_point_return(saved);
}
