// Spins in one method for two seconds, or else makes as many receipts as its argument says.
final class Hot {
    static final class Receipt { long total; }

    static Object kept;

    static long hotLeaf(long x) {
        for (int i = 0; i < 1000000; i++) x = x * 31 + i;
        return x;
    }

    public static void main(String[] arguments) {
        int receipts = Integer.parseInt(arguments[0]);
        long x = 0;

        for (long end = System.nanoTime() + 2000000000L; receipts == 0 && System.nanoTime() < end;)
            x = hotLeaf(x);
        for (int i = 0; i < receipts; i++) kept = new Receipt();
        System.out.println(x == 1 ? "one" : "done");
    }
}
