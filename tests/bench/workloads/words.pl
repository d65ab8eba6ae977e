# Fills and empties nested hashes, with some splitting and matching.
use strict;
use warnings;

my $total = 0;
for my $round (1 .. 12) {
    my %index;
    for my $number (1 .. 30000) {
        my ($kind, $key, @rest) = split / /, "entry k$number $round " . ($number * 31 % 1000);
        push @{ $index{$rest[1]}{$key} }, { kind => $kind, text => "$key-$round" };
    }
    $total += grep { /5$/ } map { keys %$_ } values %index;
}
print "$total\n";
